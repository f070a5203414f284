"""usage: llm_serving.py FOLDER REPLICAS

Serves a language model with streamed answers, and asks it questions while FOLDER/slow exists.
Nothing is retried, and every answer must be whole. As with vLLM, each replica has a placement
group, child actors that cannot restart, and a subprocess that connects as a driver.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ray
from ray import serve
from starlette.responses import StreamingResponse

ENGINE = str(Path(__file__).with_name("llm_engine.py"))
PROMPTS = ["The capital of France is", "Once upon a time"]
TOKENS = 8


class Tokenizer:
    def __init__(self) -> None:
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(f"{os.environ['MODELS']}/distilgpt2/tokenizer.json")

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text).ids)

    def decode(self, token: int) -> str:
        return str(self.tokenizer.decode([token]))


class LLM:
    def __init__(self) -> None:
        self.tokenizer = (
            ray.remote(num_cpus=0, scheduling_strategy="DEFAULT")(Tokenizer)
            .options(resources={f"node:{ray.util.get_node_ip_address()}": 0.001})
            .remote()
        )
        self.socket = f"{tempfile.mkdtemp()}/engine"
        group = ray.util.get_current_placement_group().id.hex()
        self.engine = subprocess.Popen(
            [sys.executable, ENGINE, self.socket, group], stdin=subprocess.PIPE
        )
        while not os.path.exists(self.socket):
            self.check_health()
            time.sleep(0.2)

    def check_health(self) -> None:
        assert self.engine.poll() is None, "the engine has ended"

    async def generate(self, prompt: str) -> AsyncIterator[str]:
        reader, writer = await asyncio.open_unix_connection(self.socket)
        request = [await self.tokenizer.encode.remote(prompt), TOKENS]
        writer.write(f"{json.dumps(request)}\n".encode())
        async for token in reader:
            yield f"data: {json.dumps(await self.tokenizer.decode.remote(int(token)))}\n\n"
            await asyncio.sleep(0.3)  # as long as a large model would take
        writer.close()

    async def __call__(self, request: Any) -> Any:
        prompt = (await request.json())["prompt"]
        return StreamingResponse(self.generate(prompt), media_type="text/event-stream")


def application(options: dict[str, Any]) -> Any:
    """A builder, so that a RayService can name it too. The options are the deployment's."""
    deployment = serve.deployment(
        ray_actor_options={"num_cpus": 1},
        placement_group_bundles=[{"CPU": 1}, {"CPU": 0.5}],
        placement_group_strategy="STRICT_PACK",
        **options,
    )
    return deployment(LLM).bind()


def ask(prompt: str) -> list[str]:
    body = json.dumps({"prompt": prompt}).encode()
    with urllib.request.urlopen("http://localhost:8000/", body, timeout=80) as reply:
        return [json.loads(line[5:]) for line in reply if line.startswith(b"data:")]


def keep_asking(folder: Path, prompt: str) -> list[str]:
    """What went wrong with each request, or nothing."""
    right, errors = ask(prompt), []
    assert len(right) == TOKENS, right
    (folder / "under-way").touch()
    while (folder / "slow").exists():
        try:
            answer = ask(prompt)
            errors.append("" if answer == right else f"a cut stream: {answer}")
        except Exception as error:
            errors.append(f"{time.strftime('%X')} {error!r}")
        time.sleep(0.5)
    return errors


def main(folder: Path, replicas: int) -> None:
    serve.start(proxy_location="HeadOnly")
    serve.run(application({"num_replicas": replicas}))
    with ThreadPoolExecutor() as pool:
        clients = pool.map(keep_asking, [folder] * len(PROMPTS), PROMPTS)
        errors = [error for client in clients for error in client]
    serve.shutdown()
    failures = list(filter(None, errors))
    assert errors, "no request was made"
    assert not failures, f"{len(failures)} of {len(errors)} requests failed: {failures[:5]}"
    print(f"result: {len(errors)} whole answers, 0 failed requests")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
