import asyncio
import gc
import random
import subprocess
import sys
from functools import partial
from unittest.mock import Mock

import anyio
import psutil
import pytest
import uvloop

from quiesce.controller import Client, ConfigMap, Namespace, for_each
from quiesce.controller.api.connections import READ_BYTES, Connection, Gate
from quiesce.controller.api.dialing import dial
from quiesce.controller.testing import eventually


async def test_the_gate_paces_connections_and_dead_servers_hold_up_no_other():
    async def hang(gate, failed_before):
        async with gate.turn(failed_before):
            entered.append(failed_before)
            await asyncio.Future()

    entered, patient, impatient = [], Gate(2, longest_turn=3600), Gate(1, longest_turn=0.01)
    tasks = [asyncio.create_task(hang(patient, failed)) for failed in (True, True, True, False)]
    await eventually(lambda: False in entered)
    assert entered == [True, True, False]
    tasks[0].cancel()
    await eventually(lambda: len(entered) == 4)
    tasks += [asyncio.create_task(hang(impatient, False)) for _ in range(3)]
    await eventually(lambda: len(entered) == 7)
    for task in tasks:
        task.cancel()


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_running_out_of_open_files_is_named(control_plane, host, loop):
    program = f"""
import os, resource, sys, {loop}
from quiesce.controller import Client, Unreachable
async def main():
    async with Client.connect(sys.argv[1]) as client:
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        held = []
        try:
            while True:
                held.append(os.dup(1))
        except OSError:
            pass
        try:
            await client.version()
        except Unreachable as error:
            print(error)
        for each in held:
            os.close(each)
        print(await client.version())
{loop}.run(main())
"""
    file = control_plane.kubeconfig_for(server=f"https://{host}:{control_plane.port}")
    file.write_text(file.read_text().replace('"server"', '"tls-server-name": "kubernetes", "server"'))
    failed, worked = subprocess.check_output([sys.executable, "-c", program, file], text=True).splitlines()
    assert "too many open files: raise the limit" in failed and worked.startswith("v1.")


@pytest.mark.parametrize("run", [uvloop.run, asyncio.run])
def test_a_connection_that_is_given_up_at_any_turn_logs_nothing_and_leaves_no_socket(
    control_plane, run, caplog
):
    async def main():
        async with Client.connect(control_plane.kubeconfig) as client:
            process, access = psutil.Process(), client.transport.credentials.access
            before = {each.fd for each in process.net_connections("tcp")}
            for turns in range(30):
                dialing = asyncio.create_task(dial(access))
                for _ in range(turns):
                    await asyncio.sleep(0)
                if not dialing.cancel():
                    dialing.result().abort()
                await asyncio.wait([dialing])
            await eventually(lambda: {each.fd for each in process.net_connections("tcp")} <= before)

    gc.collect()
    gc.disable()  # it would close what has leaked
    try:
        run(main())
    finally:
        gc.enable()
    assert not caplog.records


async def test_a_long_reply_ends_whole_though_it_is_read_in_batches(cluster):
    for size in (65_000, 66_000, 131_000, 900_000):  # around where batches start, and around one batch
        made = await cluster.client.create(
            ConfigMap.new(f"c{size}", cluster.namespace, data={"a": "x" * size})
        )
        assert await cluster.client.get(ConfigMap, made.name, made.namespace) == made
        assert await cluster.client.get(Namespace, "default")
        await cluster.client.delete(made)


async def test_a_watch_is_read_in_batches_only_while_several_requests_are_under_way(cluster, monkeypatch):
    pauses, seen, client, batch_reads = [], bytearray(), cluster.client, Connection.batch_reads
    monkeypatch.setattr("quiesce.controller.api.transport.BATCH_AFTER", 10**6)  # the other reason for batches
    monkeypatch.setattr(Connection, "batch_reads", lambda *given: pauses.append(batch_reads(*given)))

    async def create(name):
        await client.create(ConfigMap.new(name, cluster.namespace))

    path = f"/api/v1/namespaces/{cluster.namespace}/configmaps?watch=true"
    async with anyio.create_task_group() as tasks:
        stream = partial(client.transport.stream, accept="application/json", idle=60)
        for _ in range(5):  # watches are no requests under way
            tasks.start_soon(stream, path, lambda chunk: seen.extend(chunk) or 0)
        assert not await for_each([f"burst-{number}" for number in range(200)], create, 8)
        await eventually(lambda: seen.count(b"\n") == 5 * 200)
        assert pauses

        for _ in range(5):  # nor are those that were given up
            asyncio.get_running_loop().call_soon((given_up := asyncio.create_task(client.version())).cancel)
            await asyncio.wait([given_up])
        pauses.clear()
        for number in range(20):
            await create(f"lone-{number}")
        await eventually(lambda: seen.count(b"\n") == 5 * 220)
        assert not pauses
        tasks.cancel_scope.cancel()


@pytest.mark.parametrize("size", [100, READ_BYTES - 100])
@pytest.mark.parametrize("unasked", [b"", b"HTTP/1.1 408 Timeout\r\n\r\n"])
async def test_one_long_read_gives_the_whole_reply_and_what_follows_it_spoils_the_connection(size, unasked):
    transport = Mock(asyncio.Transport, **{"is_closing.return_value": False})
    connection, body = Connection(transport), random.Random(size).randbytes(size)
    reply = connection.exchange(b"GET / HTTP/1.1\r\n\r\n")
    sent = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + body + unasked
    connection.get_buffer(-1)[: len(sent)] = sent
    connection.buffer_updated(len(sent))
    assert (reply.result().body, connection.reusable) == (body, not unasked)
