"""moto's S3 on a free loopback port, which it prints. It ends when its standard input closes."""

import io
import logging
import sys
import threading

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

REFUSAL = b"<Error><Code>InvalidAccessKeyId</Code></Error>"


def main(access_key, port=0):
    moto, turn = create_backend_app("s3"), threading.Lock()

    def app(request, respond):
        length = int(request.get("CONTENT_LENGTH") or 0)
        body = request["wsgi.input"].read(length)
        # What S3 promises and moto does not: it knows its keys, and each request is atomic.
        if len(body) < length:
            respond("400 Bad Request", [])
            return [b"<Error><Code>IncompleteBody</Code></Error>"]
        if f"Credential={access_key}/" not in request.get("HTTP_AUTHORIZATION", ""):
            respond("403 Forbidden", [])
            return [REFUSAL]
        with turn:
            return list(moto(request | {"wsgi.input": io.BytesIO(body)}, respond))

    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    server = make_server("127.0.0.1", int(port), app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
