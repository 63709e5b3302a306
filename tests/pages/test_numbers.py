"""The pages' input for a number."""

from playwright.sync_api import expect

TARGET = {"type": "number", "min": 5, "max": 3000}
READ = {
    "21,5": 21.5,
    " 21.5 ": 21.5,
    "−0,125": -0.125,
    "２１,": 21,
    "52.5201": 52.5201,
    "1e3": 1000,
    "1,000": "Write 1000 or 1.",
    "2.500": "Write 2500 or 2.5.",
    "9007199254740993": "This number is too large.",
} | dict.fromkeys(("1,2,3", "2 1", "21°", "0x1F", "10³", "-"), "Write a number, such as 21.5.")


def test_a_number_is_read_as_it_was_meant_or_refused_at_its_field(site):
    site.apply(devices=[{"id": "heat", "virtual": True, "attributes": {"target": TARGET}}])
    tab = site.open("devices")
    script = """async (texts) => {
        const { readNumber } = await import("./static/js/values.js");
        return texts.map((text) => readNumber(text)).map(({ number, fault }) => fault ?? number);
    }"""
    assert tab.page.evaluate(script, list(READ)) == list(READ.values())
    tab.click("Set heat: target…")
    target = tab.page.get_by_label("Target", exact=True)
    for text, fault in (("1,000", "Write 1000 or 1."), ("4", "The least is 5.")):
        target.fill(text)
        target.press("Enter")
        expect(target).to_have_accessible_description(fault)
    target.fill("21,5")
    target.press("Enter")
    expect(tab.page.locator(".device dd")).to_contain_text("21.5")
    assert len(site.call("GET", "runs")["items"]) == 1
