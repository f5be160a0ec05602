//! A WebDAV server's answer about several resources (RFC 4918, 13).

use std::collections::HashMap;

use anyhow::{Context, Result};
use roxmltree::{Document, Node};

/// A property, flattened. Names go without their namespaces, which never clash among those that are asked for.
#[derive(Default)]
pub struct Property {
    pub text: String,
    pub hrefs: Vec<String>,
    /// The elements within it, and the values of their `name` attributes.
    pub names: Vec<String>,
}

pub struct Resource {
    pub href: String,
    /// Of the resource as a whole, if it has one.
    pub status: Option<u16>,
    pub properties: HashMap<String, Property>,
}

#[derive(Default)]
pub struct Listing {
    pub resources: Vec<Resource>,
    pub token: Option<String>,
}

impl Resource {
    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.properties.get(name)?.text.clone()).filter(|text| !text.is_empty())
    }

    pub fn hrefs(&self, name: &str) -> &[String] {
        self.properties.get(name).map_or(&[], |property| &property.hrefs)
    }

    /// Nothing if the server does not say.
    pub fn has(&self, name: &str, inner: &str) -> Option<bool> {
        let names = &self.properties.get(name)?.names;
        (!names.is_empty()).then(|| names.iter().any(|own| own == inner))
    }
}

fn named<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn text(node: Node<'_, '_>) -> String {
    node.children().filter(Node::is_text).filter_map(|child| child.text()).collect::<String>().trim().into()
}

fn status(node: Node<'_, '_>) -> Option<u16> {
    text(named(node, "status").next()?).split(' ').nth(1)?.parse().ok()
}

fn property(node: Node<'_, '_>) -> (String, Property) {
    let inner = || node.descendants().skip(1).filter(Node::is_element);
    let names = inner().map(|it| it.attribute("name").unwrap_or(it.tag_name().name()).into()).collect();
    let hrefs = inner().filter(|it| it.tag_name().name() == "href").map(text).collect();
    (node.tag_name().name().into(), Property { text: text(node), hrefs, names })
}

pub fn read(body: &[u8]) -> Result<Listing> {
    // Servers pass on an event's control characters, and one of those would spoil the whole answer.
    let xml = String::from_utf8_lossy(body).replace(|it| it < ' ' && !"\t\r\n".contains(it), " ");
    let document = Document::parse(xml.trim_start()).ok().context("the server's answer is not XML")?;
    let resources = named(document.root_element(), "response").filter_map(|response| {
        let found = named(response, "propstat").filter(|it| status(*it).is_none_or(|code| code == 200));
        let properties = found.flat_map(|it| named(it, "prop")).flat_map(|it| it.children()).filter(Node::is_element);
        let href = text(named(response, "href").next()?);
        Some(Resource { href, status: status(response), properties: properties.map(property).collect() })
    });
    Ok(Listing { resources: resources.collect(), token: named(document.root_element(), "sync-token").next().map(text) })
}
