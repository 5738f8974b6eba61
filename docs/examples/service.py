"""A model behind HTTP. POST a JSON object of columns, and get predictions with intervals.

MODEL=model.sieve python service.py 8000
MODEL=model.sieve gunicorn --preload --workers 4 service:app
"""

import json
import os
import sys
from wsgiref.simple_server import make_server

import numpy as np

import sievefit

MOST_BYTES = 1 << 20
model = sievefit.load(os.environ["MODEL"]).set_params(n_jobs=1)


def answer(request):
    size = int(request.get("CONTENT_LENGTH") or 0)
    if not 0 < size <= MOST_BYTES:
        raise ValueError(f"the body must have 1 to {MOST_BYTES} bytes")
    columns = json.loads(request["wsgi.input"].read(size))
    X = np.array([columns[name] for name in model.feature_names_in_], dtype=object).T
    return {"prediction": model.predict(X).tolist(), "interval": model.predict_interval(X).tolist()}


def app(request, respond):
    try:
        status, body = "200 OK", answer(request)
    except KeyError as error:
        status, body = "400 Bad Request", {"error": f"the column {error} is missing"}
    except (OverflowError, TypeError, ValueError) as error:
        status, body = "400 Bad Request", {"error": str(error)}
    respond(status, [("Content-Type", "application/json")])
    return [json.dumps(body).encode()]


if __name__ == "__main__":
    with make_server("127.0.0.1", int(sys.argv[1]), app) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
