"""Real model servers with a real, tiny model."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from tests.support.programs import CACHE, free_port, missing, require, running

# At temperature 0, distilgpt2 falls into a true loop on this within 40 tokens.
LOOPING_PROMPT = "How many primes are there below 100? Check your work."

GPT2_MODELFILE = '''TEMPLATE """Q: {{ .Prompt }}
A:"""
PARAMETER num_ctx 1024
PARAMETER repeat_penalty 1.0
'''


def model_file(name="distilgpt2"):
    path = CACHE / "models" / f"{name}.gguf"
    return path if path.exists() else missing(f"the model {name}")


@contextlib.contextmanager
def llama_server(*flags, model=None):
    """Yields the base URL of llama.cpp's server."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [require("llama-server"), "-m", model or model_file(), "--host", "127.0.0.1"]
    command += ["--port", port, "--jinja", "-c", 1024, "-t", 1, "-np", 1, *flags]
    with running(command, ready_url=f"{url}/health"):
        yield url


class Ollama:
    def __init__(self, url, env):
        self.url = url
        self._env = env

    def create(self, name, modelfile, model=None, threads=1):
        """Make a model from a GGUF file and the rest of a Modelfile."""
        path = Path(self._env["HOME"], "Modelfile")
        path.write_text(
            f"FROM {model or model_file()}\nPARAMETER num_thread {threads}\n{modelfile}"
        )
        command = [require("ollama"), "create", name, "-f", path]
        subprocess.run(command, env={**os.environ, **self._env}, check=True, capture_output=True)


@contextlib.contextmanager
def ollama_server(**more_env):
    """Yields an `Ollama` with no model yet."""
    with tempfile.TemporaryDirectory() as home:
        host = f"127.0.0.1:{free_port()}"
        env = {"HOME": home, "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", **more_env}
        url = f"http://{host}"
        with running([require("ollama"), "serve"], env=env, ready_url=f"{url}/api/version"):
            yield Ollama(url, env)
