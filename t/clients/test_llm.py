"""What the clients of OpenAI and Anthropic are billed, and what they make of a refusal."""

import ssl
import threading
import unittest
from http.server import ThreadingHTTPServer

import anthropic
import models
import openai
from gateway import PATIENCE, GatewayTest, address, authority
from models import INPUT, OUTPUT, TEXT

QUESTION = {"model": "small", "messages": [{"role": "user", "content": "Hi"}]}
# Nothing here uses TLS, but without this each client would load the system's certificates.
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def setUpModule() -> None:
    server = ThreadingHTTPServer(address("MODELS"), models.Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    unittest.addModuleCleanup(server.server_close)
    unittest.addModuleCleanup(server.shutdown)


class EitherClient:
    """The tests of both. A subclass has `library`, `connect`, `plain`, `streamed` and `message`."""

    def client(self, location):
        client = self.connect(
            base_url=f"http://{authority('HTTP1')}/llm/{location}",
            api_key="unused",
            default_headers={"X-Key": self.key},
            timeout=PATIENCE,
            max_retries=2,
            http_client=self.library.DefaultHttpxClient(trust_env=False, verify=TLS),
        )
        self.addCleanup(client.close)
        return client

    def each_call(self):
        """Gives the plain call and then the streamed one, each with a new key."""
        for call in self.plain, self.streamed:
            self.start_over()
            yield call

    def refusal(self, call, client, **options):
        with self.assertRaises(self.library.RateLimitError) as raised:
            call(client, **options)
        self.assertIn(self.message(raised.exception), str(raised.exception))
        return self.message(raised.exception)

    def test_calls_are_billed_exactly(self):
        for location in "open", "buffered":
            for call in self.each_call():
                with self.subTest(location=location, call=call.__name__):
                    client = self.client(location)
                    for calls in 1, 2:
                        self.assertEqual(call(client), TEXT)
                        self.assert_billed(calls * (INPUT + OUTPUT))

    def test_a_short_wait_is_retried_once(self):
        client = self.client("brief")
        self.assertEqual(self.repeat_until_refused(lambda: self.streamed(client)), TEXT)
        self.assertEqual(self.refusals(), 1)

    def test_a_long_wait_is_not_retried(self):
        for call in self.each_call():
            client = self.client("hourly")
            call(client)
            self.assertRegex(
                self.refusal(call, client),
                r'^The limit "hourly" has been reached\. Try again in 3[56]\d\d s\.$',
            )
            self.assertEqual(self.refusals(), 1)
            self.assert_billed(INPUT + OUTPUT)

    def test_what_can_never_fit_is_not_retried(self):
        for call in self.each_call():
            self.assertRegex(
                self.refusal(call, self.client("open"), max_tokens=9000),
                r'^The request needs 90\d\d, but the limit "tokens" is 5000, '
                r"so it can never pass\.$",
            )
            self.assertEqual(self.refusals(), 1)
            self.assert_billed(0)


class OpenAI(EitherClient, GatewayTest):
    library = openai

    def connect(self, base_url, **options):
        return openai.OpenAI(base_url=f"{base_url}/v1", **options)

    def plain(self, client, **options):
        return client.chat.completions.create(**QUESTION, **options).choices[0].message.content

    def streamed(self, client, **options):
        # This common loop would fail on the event with the usage, which has no choices.
        chunks = client.chat.completions.create(**QUESTION, stream=True, **options)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    def message(self, error):
        self.assertEqual((error.type, error.code), ("rate_limit_error", "rate_limit_exceeded"))
        return error.body["message"]

    def test_a_stream_that_declines_its_usage_is_billed(self):
        text = self.streamed(self.client("open"), stream_options={"include_usage": False})
        self.assertEqual(text, TEXT)
        self.assert_billed(INPUT + OUTPUT)

    def test_a_stream_that_asks_for_its_usage_gets_it(self):
        *_, last = self.client("open").chat.completions.create(
            **QUESTION, stream=True, stream_options={"include_usage": True}
        )
        self.assertEqual(last.usage.total_tokens, INPUT + OUTPUT)
        self.assert_billed(INPUT + OUTPUT)

    def test_responses_are_billed_exactly(self):
        responses = self.client("open").responses
        self.assertEqual(responses.create(model="small", input="Hi").output_text, TEXT)
        self.assert_billed(INPUT + OUTPUT)
        *_, last = responses.create(model="small", input="Hi", stream=True)
        self.assertEqual(last.response.output_text, TEXT)
        self.assert_billed(2 * (INPUT + OUTPUT))

    def test_embeddings_are_billed_exactly(self):
        reply = self.client("open").embeddings.create(model="small", input="Hi")
        self.assertEqual(reply.data[0].embedding, [0.5, 0.25])
        self.assert_billed(INPUT)


class Anthropic(EitherClient, GatewayTest):
    library = anthropic
    connect = anthropic.Anthropic

    def plain(self, client, max_tokens=1000):
        return client.messages.create(**QUESTION, max_tokens=max_tokens).content[0].text

    def streamed(self, client, max_tokens=1000):
        with client.messages.stream(**QUESTION, max_tokens=max_tokens) as stream:
            return stream.get_final_text()

    def message(self, error):
        self.assertEqual(error.body["error"]["type"], "rate_limit_error")
        return error.body["error"]["message"]
