"""Checks the layout of a screen at several sizes and in both languages."""

import os

SIZES = [(1440, 900), (844, 390), (390, 844), (1280, 650)]
EVENT_SIZES = [(1440, 900), (390, 664), (360, 640), (667, 375), (320, 568)]
EVERY_RANK = "HR SB H7 S7 SA DA CK HK DK SQ CJ SJ ST DT HT CT DT S9 S8 H8 C6 D5 C5 S4 H3 D3 C2"
OTHER_HANDS = [
    "S3 C4 D4 S5 H5 D6 H6 S6 C7 C8 D9 HT HJ DQ CK CA S2 D2 H2",
    "C3 H4 C5 C6 D7 D8 C9 H9 DJ HQ CQ SK HA HR",
    "S3 D4 H5 D6 D7 D8 C9 ST CJ DQ DK DA C4 H4 S4 SB",
]

# Things that a player must see whole, and that may not lie on one another.
FIND_FAULTS = """() => {
    // A bomb lands from above, so it is judged once it has come to rest.
    for (const animation of document.getAnimations()) {
        if (animation.effect.getComputedTiming().endTime < Infinity) animation.finish();
    }
    const faults = [];
    const root = document.documentElement;
    if (root.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
    if (document.querySelector(".room") && root.scrollHeight > innerHeight) faults.push("the table scrolls");
    const dialog = document.querySelector("dialog");
    if (dialog && dialog.scrollWidth > dialog.clientWidth) faults.push("the dialog scrolls sideways");
    const parts = [...document.querySelectorAll(
        ".stack, .nameplate, .move, .bubble, .tribute-story, .prompt, .card-counter, .top-bar > .levels, .replay-hand,"
        + ".chair, .own-turn button, .hand-tools button, .top-bar > button, .replay-controls > *"
    )].map((part) => [part.className || part.textContent, part.getBoundingClientRect()]);
    parts.forEach(([name, a], index) => {
        if (a.left < 0 || a.right > innerWidth) faults.push(`${name} is clipped`);
        for (const [other, b] of parts.slice(index + 1)) {
            const width = Math.min(a.right, b.right) - Math.max(a.left, b.left);
            const height = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
            if (width > 1 && height > 1) faults.push(`${name} and ${other} overlap`);
        }
    });
    return faults;
}"""


async def find_layout_faults(visitor, screen, sizes=SIZES, more_checks=()):
    page, faults = visitor.page, []
    for language in ("en", "zh"):
        for width, height in sizes:
            name = f"{screen}-{language}-{width}"
            await page.set_viewport_size({"width": width, "height": height})
            if folder := os.environ.get("SCREENSHOTS"):
                await page.screenshot(
                    path=f"{folder}/{name}.png", full_page=not await visitor.dialog.count(), caret="initial"
                )
            for check in (FIND_FAULTS, *more_checks):
                faults.extend(f"{name}: {fault}" for fault in await page.evaluate(check))
        # A dialog may be in the way of a real click.
        await page.locator(".language").dispatch_event("click")
    return faults
