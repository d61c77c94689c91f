"""Go's text/template, with as much of Go's types and standard library as a template can observe.

`tests/oracles/templates` holds it to Go's answers. Nothing here limits time or memory: run it in a worker.
"""
