//! One of the browser's tools, as the gate sees it. Reading is like `web_fetch`, and each act asks.

use anyhow::{Context, Result, ensure};
use rmcp::model::JsonObject;
use serde_json::Value;
use url::Url;

use super::menu::{self, OPEN, PART, SNAPSHOT};
use crate::tool::gate::address::parse;
use crate::tool::servers::{Remote, Returned};
use crate::tool::{About, Address, Call, Effect, Found, Output, Permit, Scope, Tool, and, quoted, reach, web};

/// The arguments by which a call is described to the owner. Code fills them in from the page.
const PAGE: &str = "page";
const ELEMENT: &str = "element";

pub struct Browsing(pub Remote);

fn address_of(snapshot: &str) -> Option<Url> {
    snapshot.lines().find_map(|line| line.strip_prefix("- Page URL: "))?.parse().ok()
}

/// What the page itself calls the element that an object's `target` names.
fn describe(object: &mut Value, snapshot: &str) -> Result<()> {
    let Some(target) = object["target"].as_str() else { return Ok(()) };
    let found = snapshot.lines().find_map(|line| line.split_once(&format!(" [ref={target}]")));
    let (element, _) = found.context("`target` must be a ref from the page's snapshot, such as e12")?;
    object[ELEMENT] = element.trim_start_matches([' ', '-']).replace(" [active]", "").into();
    Ok(())
}

/// What would be put where.
fn entry(object: &Value) -> String {
    let shown = |value: &Value| quoted(&value.as_str().map_or_else(|| value.to_string(), String::from));
    let value = ["text", "value", "values"].into_iter().find_map(|key| object.get(key)).unwrap_or_default();
    format!("{} in {}", shown(value), shown(&object[ELEMENT]))
}

impl Browsing {
    fn url<'a>(&self, call: &Call<'a>) -> Result<Option<&'a str>> {
        (self.0.own_name == OPEN).then(|| call.arguments["url"].as_str().context("give a `url`")).transpose()
    }

    /// Only those that are offered, so that none can name a file.
    fn arguments(&self, call: &Call<'_>) -> Result<JsonObject> {
        let mut arguments: JsonObject = call.parse()?;
        arguments.retain(|name, value| self.0.spec.parameters["properties"].get(name).is_some() && !value.is_null());
        Ok(arguments)
    }

    /// The page as text, with each link's whole address, by which the gate knows that no model made it up.
    async fn snapshot(&self, call: &Call<'_>) -> Result<String> {
        let Returned { text, .. } = self.0.call(call.store, SNAPSHOT, JsonObject::new()).await?;
        let page = address_of(&text);
        let whole = |line: &str| {
            let (start, link) = line.split_once("- /url: ")?;
            Some(format!("{start}- /url: {}", page.as_ref()?.join(link.trim_matches('"')).ok()?))
        };
        Ok(text.lines().map(|line| whole(line).unwrap_or(line.into())).collect::<Vec<_>>().join("\n"))
    }
}

#[async_trait::async_trait]
impl Tool for Browsing {
    fn about(&self) -> About {
        About::of(self.0.spec.clone())
    }

    async fn look_up(&self, call: &Call<'_>) -> Result<Found> {
        if !menu::acts(&self.0.own_name) {
            return Ok(Found::default());
        }
        ensure!(call.is_served, "the browser keeps its page only while `crab gateway` runs, so it can only read now");
        let (mut arguments, snapshot) = (Value::from(self.arguments(call)?), self.snapshot(call).await?);
        describe(&mut arguments, &snapshot)?;
        for field in arguments.get_mut("fields").and_then(Value::as_array_mut).into_iter().flatten() {
            ensure!(field["target"].is_string(), "each field needs a `target`");
            describe(field, &snapshot)?;
        }
        arguments[PAGE] = address_of(&snapshot).map_or("the open page".into(), String::from).into();
        Ok(Found { arguments: Some(arguments), outside: true })
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let reading = self.url(call)?.map_or(Ok(Effect::Network(Address::Expected)), |url| web::effect(call, url))?;
        Ok([reading].into_iter().chain(menu::acts(&self.0.own_name).then_some(Effect::Notify)).collect())
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let (given, text) = (call.arguments, |key: &str| quoted(call.arguments[key].as_str().unwrap_or_default()));
        let deed = match self.0.own_name.trim_start_matches("browser_") {
            "navigate" => return Ok(format!("open {} in the browser", text("url"))),
            "click" => format!("click {}", text(ELEMENT)),
            "type" => format!("type {}{}", entry(given), if given["submit"] == true { " and submit it" } else { "" }),
            "select_option" => format!("choose {}", entry(given)),
            "fill_form" => {
                let fields = given["fields"].as_array().into_iter().flatten().map(|field| Some(entry(field)));
                format!("enter {}", and(fields).unwrap_or("nothing".into()))
            }
            "press_key" => format!("press {}", text("key")),
            "handle_dialog" if given["accept"] == true => {
                format!("accept the dialog, with the text {},", text("promptText"))
            }
            "handle_dialog" => "dismiss the dialog".into(),
            _ => return Ok("read the page in the browser".into()),
        };
        Ok(format!("{deed} on {}", text(PAGE)))
    }

    fn scope(&self, call: &Call<'_>) -> Option<Scope> {
        web::scope(self.url(call).ok()??)
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (name, mut arguments) = (self.0.own_name.as_str(), self.arguments(call)?);
        if name == SNAPSHOT {
            let part = arguments.get(PART).and_then(Value::as_u64).map(|part| part as usize);
            return Ok(call.part_of(&self.snapshot(call).await?, part)?.into());
        } else if let Some(url) = self.url(call)?.map(parse).transpose()? {
            // The proxy would refuse it too, and cannot say why. Nor does it see an address that holds a script.
            reach::resolve(&call.store.home, &call.store.config, &url).await?;
            arguments["url"] = url.as_str().into();
        }
        let Returned { text, is_error, images } = self.0.call(call.store, name, arguments).await?;
        ensure!(!is_error, call.part_of(&text, None)?);
        let text = if name == OPEN || menu::acts(name) { self.snapshot(call).await? } else { text };
        Ok(Output { images, ..call.part_of(&text, None)?.into() })
    }
}
