// Renders templates as config-policy-controller does: one JSON question a line in, one answer a line out.
//
// With the argument "describe" it prints signatures.txt, which the generator of questions works from.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/Masterminds/sprig/v3"
	"github.com/stolostron/go-template-utils/v7/pkg/templates"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/clientcmd"
)

type question struct {
	Form   string          `json:"form"` // message, raw or definition
	Source string          `json:"source"`
	Object json.RawMessage `json:"object"`
}

type answer struct {
	Output []byte `json:"output"`
	Error  string `json:"error,omitempty"`
}

// Sprig without what reaches outside the process.
func functions() template.FuncMap {
	all := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(all, name)
	}
	return all
}

func render(resolver *templates.TemplateResolver, asked question) (output []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if strings.Contains(asked.Source, "getHostByName") {
		return nil, errors.New("the oracle looks up no host")
	}
	var object map[string]interface{}
	if err := kubejson.Unmarshal(asked.Object, &object); err != nil {
		log.Fatal(err)
	}
	var context interface{} = struct{}{}
	switch asked.Form {
	case "message":
		parsed, err := template.New("custom-msg").Funcs(functions()).Parse(asked.Source)
		if err != nil {
			return nil, err
		}
		var text bytes.Buffer
		err = parsed.Execute(&text, struct {
			DefaultMessage string
			Policy         map[string]interface{}
		}{"Compliant", object})
		return text.Bytes(), err
	case "definition":
		context = struct {
			Object          map[string]interface{}
			ObjectNamespace string
			ObjectName      string
		}{object, "default", "sample"}
	}
	options := templates.ResolveOptions{InputIsYAML: asked.Form == "raw", DenylistFunctions: []string{"getHostByName"}}
	result, err := resolver.ResolveTemplate([]byte(asked.Source), context, &options)
	return result.ResolvedJSON, err
}

func describe() {
	var lines []string
	add := func(name string, function reflect.Type) {
		lines = append(lines, name+strings.ReplaceAll(function.String()[len("func"):], "interface {}", "any"))
	}
	for name, function := range functions() {
		add(name, reflect.TypeOf(function))
	}
	for _, value := range []interface{}{time.Time{}, time.Second, time.May, time.Monday, time.UTC, &semver.Version{}} {
		owner := reflect.ValueOf(value)
		for i := range owner.NumMethod() {
			add(fmt.Sprintf("%T.%s", value, owner.Type().Method(i).Name), owner.Method(i).Type())
		}
	}
	slices.Sort(lines)
	fmt.Println(strings.Join(lines, "\n"))
}

func main() {
	if os.Args[1] == "describe" {
		describe()
		return
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	config.QPS = -1
	resolver, err := templates.NewResolver(config, templates.Config{})
	if err != nil {
		log.Fatal(err)
	}
	questions, answers := json.NewDecoder(bufio.NewReader(os.Stdin)), json.NewEncoder(os.Stdout)
	for questions.More() {
		var asked question
		if err := questions.Decode(&asked); err != nil {
			log.Fatal(err)
		}
		var given answer
		if given.Output, err = render(resolver, asked); err != nil {
			given = answer{Error: err.Error()}
		}
		if err := answers.Encode(given); err != nil {
			log.Fatal(err)
		}
	}
}
