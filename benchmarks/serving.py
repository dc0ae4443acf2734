"""The workbench as a process of its own, and a browser to open it in."""

import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
import numpy as np
import psutil
from imagecodecs import png_decode
from playwright.sync_api import sync_playwright


@contextmanager
def serve(study):
    """The server's URL, a client, and a list whose one item is the peak of its resident memory."""
    command = [sys.executable, "-m", "phenolens", "view", study, "--no-browser", "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        url, peak, stopped = server.stdout.readline().strip(), [0], threading.Event()

        def watch():
            while not stopped.wait(0.02):
                peak[0] = max(peak[0], server.memory_info().rss)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            address, token = url.split("/?token=")
            headers = {"Authorization": f"token {token}"}
            with httpx.Client(base_url=f"{address}/api", headers=headers, trust_env=False, timeout=120) as client:
                yield url, client, peak
        finally:
            stopped.set()
            watcher.join()
            server.kill()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        software = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-gpu-compositing"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=software)


def is_blank(page):
    box = page.locator("canvas").first.bounding_box()
    middle = {
        "x": box["x"] + box["width"] / 2 - 100,
        "y": box["y"] + box["height"] / 2 - 100,
        "width": 200,
        "height": 200,
    }
    return np.percentile(png_decode(page.screenshot(clip=middle))[..., :3].max(axis=2), 90) < 60


def first_image_drawn(study, browser, awaited=()):
    """Until the middle of the viewer is no longer blank, in a browser that is running but has nothing cached.

    Also until the replies have come whose paths end in the words `awaited`.
    """
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, start = context.new_page(), time.perf_counter()
        arrived = set()
        page.on("requestfinished", lambda request: arrived.add(request.url.partition("?")[0].rpartition("/")[2]))
        with serve(study) as (url, _, _):
            page.goto(url, wait_until="commit")
            page.wait_for_event("response", lambda response: "/api/image/tile" in response.url, timeout=120_000)
            while is_blank(page) or not arrived.issuperset(awaited):
                if time.perf_counter() - start > 60:
                    sys.exit("The viewer stayed blank for a minute.")
            return time.perf_counter() - start
