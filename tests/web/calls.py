"""Reading and losing a page's calls. It is done inside the page, since Firefox shows Playwright no request's body."""

import json
from contextlib import asynccontextmanager

from tests.server.support import until

LOSE_FIRST_ANSWER = """(method) => {
    const send = fetch;
    let isLost = false;
    window.fetch = async (url, options) => {
        if (isLost || !String(url).endsWith(`/${method}`)) return send(url, options);
        isLost = true;
        await (await send(url, options)).arrayBuffer();
        throw new TypeError("Failed to fetch");
    };
}"""
HOLD = """([method, times]) => {
    const send = fetch;
    const hold = { count: 0, ...Promise.withResolvers() };
    window.fetch = async (url, options) => {
        if (String(url).endsWith(`/${method}`) && hold.count++ < (times ?? Infinity)) {
            await Promise.race([hold.promise, new Promise((end) => options.signal.addEventListener("abort", end))]);
        }
        return send(url, options);
    };
    return hold;
}"""
RECORD_BODIES = """(() => {
    const send = fetch;
    window.sentBodies = [];
    window.fetch = (url, options) => {
        sentBodies.push([String(url), options?.body]);
        return send(url, options);
    };
})()"""
# As one text each, since Playwright takes many seconds to hand over a long array of numbers.
READ_BODIES = """(method) => Promise.all(
    sentBodies
        .filter(([url]) => url.endsWith(`/${method}`))
        .map(async ([, body]) => `[${new Uint8Array(await new Response(body).arrayBuffer())}]`)
)"""


async def lose_first_answer(page, method):
    """The server carries out the next call of `method`, but the page never hears of it. A reload undoes this."""
    await page.evaluate(LOSE_FIRST_ANSWER, method)


async def lose_every_answer(page, method):
    """As `lose_first_answer`, but the page's retries fare no better."""
    await page.evaluate(LOSE_FIRST_ANSWER.replace("isLost = true;", ""), method)


@asynccontextmanager
async def held(page, method, times=None):
    """Holds back calls of `method` until the block ends. Gives a function that waits until so many have been made."""
    hold = await page.evaluate_handle(HOLD, [method, times])
    yield lambda count: until(lambda: hold.evaluate("(hold, count) => hold.count >= count", count))
    await hold.evaluate("(hold) => hold.resolve()")


async def record_bodies(page):
    """Lets `sent_bodies` be used on this page, even after a reload."""
    await page.add_init_script(RECORD_BODIES)
    await page.evaluate(RECORD_BODIES)


async def sent_bodies(page, method):
    """The body of each call of `method` since `record_bodies`, or since the page was last loaded."""
    return [bytes(json.loads(body)) for body in await page.evaluate(READ_BODIES, method)]
