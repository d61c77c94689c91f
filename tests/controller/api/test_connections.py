import asyncio
import json
from contextlib import suppress

from quiesce.controller import Client, ConfigMap, Namespace
from quiesce.controller.api.connections import Gate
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


async def test_it_tunnels_through_the_kubeconfigs_proxy(control_plane):
    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        upstream = await asyncio.open_connection("127.0.0.1", control_plane.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, upstream[1]), pipe(upstream[0], writer))

    asked, file = [], control_plane.kubeconfig_for("other")
    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy:
        config = json.loads(file.read_text())
        config["clusters"][0]["cluster"]["proxy-url"] = (
            f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        )
        file.write_text(json.dumps(config))
        async with Client.connect(file) as client:
            assert await client.get(Namespace, "default")
    (head,) = asked
    assert head.startswith(f"CONNECT 127.0.0.1:{control_plane.port} ") and "Bearer" not in head


async def test_a_long_reply_ends_whole_though_it_is_read_in_batches(cluster):
    for size in (65_000, 66_000, 131_000, 900_000):  # around where batches start, and around one batch
        made = await cluster.client.create(
            ConfigMap.new(f"c{size}", cluster.namespace, data={"a": "x" * size})
        )
        assert await cluster.client.get(ConfigMap, made.name, made.namespace) == made
        assert await cluster.client.get(Namespace, "default")
