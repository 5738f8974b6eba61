"""The code in the manual runs."""

import http.client
import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from problems import mixed

from sievefit import SieveRegressor

matplotlib.use("Agg")
ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = ROOT / "docs" / "examples"
code = runpy.run_path(str(ROOT / "docs" / "draw.py"))["code"]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_a_pages_code_runs_and_a_guide_draws_its_picture(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code(page), {"__name__": "page"})
    plt.close("all")
    if page.parent.name == "guides":
        assert (tmp_path / f"{page.stem}.png").exists()


@every_page
def test_a_pages_links_resolve(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize(("name", "expected"), [("diamonds", "test R2 0.98"), ("sobol", "total")])
def test_an_example_runs(name, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out


def test_the_service_answers_on_loopback(tmp_path):
    frame, y, _ = mixed(300)
    frame = frame[["hour", "colour"]]
    model = SieveRegressor().fit(frame, y)
    model.save(tmp_path / "model")
    command = [sys.executable, EXAMPLES / "service.py", "0"]
    environment = os.environ | {"MODEL": str(tmp_path / "model")}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as server:
        try:
            port = int(server.stdout.readline())

            def post(columns):
                connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
                connection.request("POST", "/", json.dumps(columns))
                response = connection.getresponse()
                return response.status, json.load(response)

            status, body = post(frame[:3].to_dict("list"))
            assert status == 200
            np.testing.assert_allclose(body["prediction"], model.predict(frame[:3]))
            assert post({"hour": [1]}) == (400, {"error": "the column 'colour' is missing"})
        finally:
            server.kill()
