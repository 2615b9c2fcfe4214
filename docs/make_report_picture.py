"""Remake the README's picture from the page that `wamitrack demo` writes.

    python docs/make_report_picture.py demo/report

It needs Chromium, which is sought as the tests seek it: in $WAMITRACK_BROWSER, or else as a headless shell.
"""

import os
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).with_name("report.jpg")
WINDOW = {"width": 1440, "height": 1100}
# Sharp at the width that a README gets on a dense screen.
SCALE = 1.25
JPEG_QUALITY = 82


def main(report: Path) -> None:
    program = shutil.which(os.environ.get("WAMITRACK_BROWSER", "chromium-headless-shell"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport=WINDOW, device_scale_factor=SCALE)
        page.goto((report / "index.html").resolve().as_uri())
        page.wait_for_selector("canvas[data-frame]")
        counts = page.locator("section:has(#counts)").bounding_box()
        clip = {"x": 0, "y": 0, "width": WINDOW["width"], "height": counts["y"] + counts["height"] + 12}
        page.screenshot(path=PICTURE, quality=JPEG_QUALITY, clip=clip, full_page=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
