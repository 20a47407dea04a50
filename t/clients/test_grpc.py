"""Refusals and streams, as grpcio sees them. The messages are bare bytes: nothing is generated."""

import json
import unittest
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import grpc
from gateway import PATIENCE, GatewayTest, authority

# Without the server's pushback, this policy would use up its attempts at once.
RETRY_POLICY = {
    "maxAttempts": 4,
    "initialBackoff": "0.01s",
    "maxBackoff": "0.01s",
    "backoffMultiplier": 1,
    "retryableStatusCodes": ["RESOURCE_EXHAUSTED"],
}


def setUpModule() -> None:
    methods = {
        "Unary": grpc.unary_unary_rpc_method_handler(lambda message, _: message),
        "Stream": grpc.stream_stream_rpc_method_handler(lambda messages, _: messages),
    }
    services = "echo.Hourly", "echo.Brief", "echo.Huge", "echo.Long"
    handlers = [grpc.method_handlers_generic_handler(name, methods) for name in services]
    server = grpc.server(ThreadPoolExecutor(2), handlers)
    server.add_insecure_port(authority("ECHO"))
    server.start()
    unittest.addModuleCleanup(lambda: server.stop(None).wait())


class Grpc(GatewayTest):
    def channel(self, retries):
        options = [("grpc.enable_http_proxy", 0)]
        if retries:
            config = {"methodConfig": [{"name": [{}], "retryPolicy": RETRY_POLICY}]}
            options.append(("grpc.service_config", json.dumps(config)))
        channel = grpc.insecure_channel(f"ipv4:{authority('HTTP2')}", options)
        self.addCleanup(channel.close)
        return channel

    def unary(self, channel, service):
        method = channel.unary_unary(f"/echo.{service}/Unary")
        return method(b"ab", metadata=[("x-key", self.key)], timeout=PATIENCE)

    def streamed(self, channel, service):
        method = channel.stream_stream(f"/echo.{service}/Stream")
        replies = method(iter([b"a", b"b"]), metadata=[("x-key", self.key)], timeout=PATIENCE)
        return b"".join(replies)

    def for_each_call(self, check):
        for call in self.unary, self.streamed:
            with self.subTest(call=call.__name__):
                self.start_over()
                check(call)

    def refusal(self, call, channel, service):
        """Returns its message and its pushback."""
        with self.assertRaises(grpc.RpcError) as raised:
            call(channel, service)
        error = raised.exception
        self.assertEqual(error.code(), grpc.StatusCode.RESOURCE_EXHAUSTED, error.details())
        return error.details(), int(dict(error.trailing_metadata())["grpc-retry-pushback-ms"])

    def test_a_refusal_is_resource_exhausted(self):
        channel = self.channel(retries=False)

        def check(call):
            self.assertEqual(call(channel, "Hourly"), b"ab")
            message, pushback = self.refusal(call, channel, "Hourly")
            self.assertRegex(
                message, r'^The limit "hourly" has been reached\. Try again in 3[56]\d\d s\.$'
            )
            self.assertAlmostEqual(pushback, 3_600_000, delta=20_000)
            self.assertEqual(self.refusals(), 1)

        self.for_each_call(check)

    def test_a_short_wait_is_retried_once(self):
        channel = self.channel(retries=True)

        def check(call):
            self.assertEqual(self.repeat_until_refused(lambda: call(channel, "Brief")), b"ab")
            self.assertEqual(self.refusals(), 1)

        self.for_each_call(check)

    def test_what_can_never_fit_is_not_retried(self):
        channel = self.channel(retries=True)
        message = 'The request needs 9000, but the limit "tokens" is 5000, so it can never pass.'

        def check(call):
            self.assertEqual(self.refusal(call, channel, "Huge"), (message, -1))
            self.assertEqual(self.refusals(), 1)

        self.for_each_call(check)

    def test_a_stream_is_one_request_and_holds_a_slot_until_it_ends(self):
        channel, messages = self.channel(retries=False), SimpleQueue()
        self.addCleanup(messages.put, None)
        method = channel.stream_stream("/echo.Long/Stream")
        replies = method(iter(messages.get, None), metadata=[("x-key", self.key)], timeout=PATIENCE)
        for _ in range(20):
            messages.put(b"a")
            self.assertEqual(next(replies), b"a")
        self.assert_billed(1)

        with self.assertRaises(grpc.RpcError) as raised:
            self.unary(channel, "Long")
        self.assertEqual(raised.exception.code(), grpc.StatusCode.RESOURCE_EXHAUSTED)
        self.assertIn('"streams"', raised.exception.details())

        messages.put(None)
        self.assertEqual(list(replies), [])
        self.assertEqual(self.unary(channel, "Long"), b"ab")
        self.assertIn('"calls"', self.refusal(self.unary, channel, "Long")[0])
        self.assert_billed(2)
