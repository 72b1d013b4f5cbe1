from playwright.sync_api import expect

from tests.harness.story import state

SET_HIDDEN = "hidden => Object.defineProperty(document, 'hidden', {value: hidden, configurable: true})"
COUNT_POLLS = "window.polls = 0; const real = fetch; window.fetch = (...given) => (window.polls++, real(...given))"


def follow(control):
    """A click returns before its page has loaded, and until then Chromium may refuse the next navigation."""
    with control.page.expect_event("load"):
        control.click()


def sign_in(stage, tab, login, role):
    stage.sandbox.sign_in(login, role)
    stage.sandbox.world.in_the_browser = login
    tab.goto("/admin")
    follow(tab.get_by_role("link", name="Sign in with GitHub"))


def test_a_maintainer_frees_a_pull_request_by_keyboard_and_restores_it(stage, blocked, new_tab):
    (pr, _), author, admin = blocked, new_tab(), new_tab(java_script_enabled=False)
    author.goto(f"/pr/{pr.number}")
    expect(author.locator("#gate")).to_contain_text("The merge is blocked")

    sign_in(stage, admin, "mia", "maintain")
    admin.locator("#downgrade").get_by_label("Reason").focus()
    with admin.expect_event("load"):
        admin.keyboard.type("runners are down\n")
    expect(admin.locator("main")).to_contain_text("It frees 1 open pull request")
    expect(admin.get_by_role("button", name="Confirm")).to_be_focused()
    with admin.expect_event("load"):
        admin.keyboard.press("Enter")
    expect(author.locator("#gate")).to_contain_text("No backend blocks the merge")
    stage.wait_until(lambda: state(pr.gate) == "success", "the gate to pass")

    follow(admin.get_by_role("button", name="Restore"))
    stage.wait_until(lambda: state(pr.gate) == "failure", "the gate to fail")
    stage.settle()
    admin.reload()
    expect(admin.locator("#history")).to_contain_text("Restore: L2 → L4")


def test_someone_who_is_no_maintainer_is_refused(stage, new_tab):
    tab = new_tab()
    sign_in(stage, tab, "wes", "write")

    expect(tab.get_by_role("heading")).to_have_text("Forbidden")
    tab.goto("/admin")
    expect(tab.get_by_role("link", name="Sign in with GitHub")).to_be_visible()


def test_a_result_appears_in_the_readers_place_and_a_hidden_tab_does_not_poll(stage, blocked, new_tab):
    (_, run), tab = blocked, new_tab(viewport={"width": 900, "height": 300})
    tab.add_init_script(COUNT_POLLS)
    tab.clock.install(time=0)
    tab.clock.pause_at(3_600)
    tab.goto("/crcr/acme/npu")
    field = tab.get_by_role("searchbox", name="Job name")
    field.fill("half typed")
    tab.evaluate("scrollTo(0, 150); window.wasNotReloaded = true")
    place = field.bounding_box()["y"]

    tab.evaluate(SET_HIDDEN, True)
    run.finish("lint")
    # This adds a line above the reader's place.
    maintainer = {"Authorization": f"Bearer {stage.sandbox.sign_in('mia', 'maintain')}"}
    stage.sandbox.wire.send("PUT", "/api/v1/override", maintainer, b'{"reason": "outage"}')
    tab.clock.run_for(60_000)
    assert tab.evaluate("polls") == 0

    tab.evaluate(SET_HIDDEN, False)
    tab.clock.run_for(5_000)
    expect(tab.get_by_role("link", name="CI / lint: Passed")).to_be_attached()
    expect(tab.locator(".troubles")).to_contain_text("outage")
    expect(field).to_be_focused()
    expect(field).to_have_value("half typed")
    assert tab.evaluate("wasNotReloaded")
    assert abs(field.bounding_box()["y"] - place) <= 1


def test_every_page_fits_a_phone_in_light_and_dark(stage, blocked, new_tab):
    (pr, _), tab = blocked, new_tab(viewport={"width": 360, "height": 700})
    sign_in(stage, tab, "mia", "maintain")
    expect(tab.locator("#downgrade")).to_be_visible()
    tab.goto("/crcr/acme/npu")
    job = tab.get_by_role("link", name="CI / test: Failed").get_attribute("href")

    for path in "/crcr", "/crcr/acme/npu", job, f"/pr/{pr.number}", "/admin", "/crcr/no/such":
        tab.goto(path)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360, path
    backgrounds = set()
    for scheme in "light", "dark":
        tab.emulate_media(color_scheme=scheme)
        backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
