//! The dashboard in a real browser.

use super::chromium::Chromium;
use super::dashboard::Dashboard;
use super::scene::{HOSTILE, Scene, checks, pr, record};
use crate::support::{Value, json};

const TITLES: &str = "[...document.querySelectorAll('.card h3')].map(title => title.textContent)";

#[test]
#[ignore = "needs chromium"]
fn the_keyboard_leads_from_a_live_card_to_a_diff() {
    let scene = Scene::new();
    let dashboard = Dashboard::start(&scene.sandbox);
    let mut browser = Chromium::start(&scene.sandbox);
    browser.open(dashboard.url.as_str());
    assert_eq!(browser.value(TITLES)[0], "Sign in with the company's identity provider");

    browser.value("window.sameDocument = true");
    let red = json!({"state": "open", "checks": checks(1, 1)});
    record(&scene.sandbox, "retry", pr(20, "created", "Retry webhooks", red, 0));
    browser.until(&format!("{TITLES}[0] === 'Retry webhooks' && window.sameDocument"));

    browser.press("/identity backend");
    browser.until(&format!("{TITLES}.length === 1"));
    browser.press("\rj\r");
    browser.until(
        "document.querySelector('#heading') && document.querySelector('#status').textContent === 'Live'",
    );
    let groups = browser.value("[...document.querySelectorAll('.group')].map(group => group.textContent)");
    assert_eq!(groups, json!(["Opened here", "Referenced", "Workspace sso"]));

    browser.value("document.querySelector('.timeline summary').focus()");
    browser.press("\r");
    let added = "document.querySelector('[open] .lines .good')";
    browser.until(&format!("{added}.textContent === '1+2'"));
    assert_ne!(browser.value(&format!("getComputedStyle({added}).backgroundColor")), "rgba(0, 0, 0, 0)");

    scene.sso.cli(&["checkpoint", "capture", "--session", "sso"]).ok();
    browser.until("document.querySelectorAll('.timeline li').length === 3");
    assert_eq!(browser.value(&format!("document.activeElement.parentElement.contains({added})")), true);
    assert_eq!(browser.complaints, [] as [Value; 0]);

    drop(dashboard);
    browser.until("document.querySelector('#status').textContent === 'Disconnected'");
}

#[test]
#[ignore = "needs chromium"]
fn a_strangers_text_stays_text_in_any_window() {
    let scene = Scene::new();
    let mut hostile =
        pr(66, "created", &format!("{HOSTILE}{}", "w".repeat(200)), json!({"state": "open"}), 0);
    hostile["url"] = json!("javascript:document.title='run'");
    record(&scene.sandbox, "sso", hostile);
    scene.sso.write("<img src=x>", format!("{HOSTILE}{}\n", "w".repeat(200)));
    scene.sso.cli(&["checkpoint", "capture", "--session", "sso", "--label", "<img src=x>"]).ok();
    let dashboard = Dashboard::start(&scene.sandbox);
    let mut browser = Chromium::start(&scene.sandbox);
    let narrow = json!({"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false});
    browser.call("Emulation.setDeviceMetricsOverride", narrow);

    let session = format!("{}&id=sso", dashboard.url.as_str().replace("/?", "/session?"));
    let mut backgrounds = Vec::new();
    for (url, scheme) in [(dashboard.url.as_str(), "light"), (&session, "dark")] {
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.call("Emulation.setEmulatedMedia", media);
        browser.open(url);
        browser.value("document.querySelectorAll('details').forEach(details => details.open = true)");
        browser.until("!document.querySelector('[data-source]:not(.loaded)')");
        assert_eq!(browser.value("document.body.innerText.includes('<img src=x onerror')"), true);
        assert_eq!(browser.value("document.querySelectorAll('main img').length"), 0);
        assert_eq!(browser.value("[...document.links].every(link => /^https?:$/.test(link.protocol))"), true);
        assert_eq!(browser.value("document.documentElement.scrollWidth <= innerWidth"), true);
        backgrounds.push(browser.value("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
    assert_eq!(browser.complaints, [] as [Value; 0]);
}
