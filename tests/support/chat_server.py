"""An OpenAI-compatible server on loopback that keeps its own bill."""

import json
import math
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_PRICE, OUTPUT_PRICE = 2.0, 10.0
CACHE_READ_PRICE, CACHE_WRITE_PRICE = 0.2, 2.5
MIN_CACHED_TOKENS = 1024
PRICES = {"input_price": INPUT_PRICE, "output_price": OUTPUT_PRICE}

_ITEM = re.compile(r"<(item_\w+)>\n(.*?)\n</\1>", re.DOTALL)
_IMAGE = re.compile(r"data:image/\S+")


def choose_larger(a, b):
    return "A" if int(a) > int(b) else "B"


def order_descending(*items):
    """Order the items by the first number in each, or 0."""
    values = [float(re.search(r"-?\d+(\.\d+)?|$", item)[0] or 0) for item in items]
    numbers = sorted(range(1, len(items) + 1), key=lambda number: -values[number - 1])
    return " > ".join(map(str, numbers))


def create_faulty_order(items, rng):
    """Return a reply to a list that drops, repeats or invents an item, is cut off, or is none."""
    numbers = order_descending(*items).split(" > ")
    index = rng.randrange(len(numbers))
    return rng.choice(
        [
            " > ".join(numbers[:index] + numbers[index + 1 :]),
            " > ".join([*numbers, numbers[index]]),
            " > ".join([*numbers[:index], "99", *numbers[index:]]),
            {"content": " > ".join(numbers)[: 4 * index + 1], "finish_reason": "length"},
            {"content": " > ".join(numbers), "usage": None},
            "None of these is relevant.",
        ]
    )


def create_error_reply(status, code=None, message="No.", headers=None, billed=False):
    error = {"message": message, "type": "error", "code": code}
    return {"status": status, "error": error, "headers": headers or {}, "billed": billed}


def create_parameter_error_reply(name, message):
    reply = create_error_reply(400, "unsupported_parameter", message)
    reply["error"]["param"] = name
    return reply


def create_logprob_reply(p_first):
    probabilities = sorted({"A": p_first, "B": 1 - p_first}.items(), key=lambda entry: -entry[1])
    top = [{"token": token, "logprob": math.log(max(p, 1e-9))} for token, p in probabilities]
    return {"content": top[0]["token"], "logprobs": {"content": [{**top[0], "top_logprobs": top}]}}


class ChatServer(ThreadingHTTPServer):
    """`judge(*items)` returns the reply text, a dict of reply fields, or an error reply.

    Replies in `script` come first. A call is billed as it arrives, even if the client never
    reads the reply. A long prompt is written to the cache, and read from it when it is repeated.
    With `get_reasoning_tokens` set, it restricts parameters as OpenAI's reasoning models do.
    """

    request_queue_size = 256

    def __init__(self, judge=choose_larger):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.judge, self.script, self.delay = judge, [], lambda: 0
        self.requests, self.charges, self.pairs = [], [], []
        self.get_reasoning_tokens = None
        self._cached_prompts = set()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients are killed on purpose."""

    @property
    def bill(self):
        return round(math.fsum(self.charges), 12)

    def _count_usage(self, prompt, reasoning_tokens, output_tokens):
        prompt_tokens = 10 + len(_IMAGE.sub("x" * 3000, prompt).encode()) // 3
        cache_field = "cached_tokens" if prompt in self._cached_prompts else "cache_write_tokens"
        return {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": output_tokens,
            "prompt_tokens_details": {
                cache_field: prompt_tokens if prompt_tokens >= MIN_CACHED_TOKENS else 0
            },
            "completion_tokens_details": {"reasoning_tokens": reasoning_tokens},
        }

    def _charge(self, usage):
        details, input_price = usage["prompt_tokens_details"], INPUT_PRICE
        if any(details.values()):
            input_price = CACHE_READ_PRICE if "cached_tokens" in details else CACHE_WRITE_PRICE
        cost = usage["prompt_tokens"] * input_price + usage["completion_tokens"] * OUTPUT_PRICE
        self.charges.append(cost / 1e6)

    def _check_parameters(self, body, is_reasoning):
        if self.get_reasoning_tokens and "max_tokens" in body:
            return create_parameter_error_reply(
                "max_tokens", "Use 'max_completion_tokens' instead."
            )
        for name in ("temperature", "logprobs"):
            if is_reasoning and name in body:
                return create_parameter_error_reply(
                    name, f"'{name}' is not supported with this model."
                )
        return None

    def respond(self, headers, body):
        content = body["messages"][-1]["content"]
        if not isinstance(content, str):
            content = "".join(part.get("text") or part["image_url"]["url"] for part in content)
        pair = tuple(text for _, text in _ITEM.findall(content))
        prompt = "".join(message["content"] for message in body["messages"][:-1]) + content
        is_reasoning = self.get_reasoning_tokens and body.get("reasoning_effort") != "none"
        with self._lock:
            self.requests.append({"headers": headers, "time": time.monotonic(), **body})
            reply = self._check_parameters(body, is_reasoning)
            reply = reply or (self.script.pop(0) if self.script else self.judge(*pair))
            reply = reply if isinstance(reply, dict) else {"content": reply}
            reasoning_tokens = self.get_reasoning_tokens() if is_reasoning else 0
            output_tokens = reasoning_tokens + (2 if "<item_A" in content else 3 * len(pair))
            limit = body.get("max_completion_tokens")
            if is_reasoning and limit and output_tokens > limit:
                reply = {**reply, "content": "", "finish_reason": "length"}
                reasoning_tokens = output_tokens = limit
            usage = self._count_usage(prompt, reasoning_tokens, output_tokens)
            if reply.get("billed", True):
                self.pairs.append(pair)
                self._cached_prompts.add(prompt)
                self._charge(usage)
        time.sleep(reply.get("delay", self.delay()))
        if "status" in reply:
            return reply["status"], reply["headers"], {"error": reply["error"]}
        choice = {
            "message": {"content": reply.get("content"), "refusal": reply.get("refusal")},
            "finish_reason": reply.get("finish_reason", "stop"),
            "logprobs": reply.get("logprobs") if body.get("logprobs") else None,
        }
        completion = {"model": "mock-1", "system_fingerprint": "fp", "choices": [choice]}
        completion["service_tier"] = reply.get("service_tier")
        completion |= reply.get("fields", {})
        return 200, {}, reply.get("body", {**completion, "usage": reply.get("usage", usage)})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers, document = self.server.respond(self.headers, body)
        data = json.dumps(document).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(data), **headers}
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
