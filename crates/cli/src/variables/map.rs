//! The `map` directive.

use limit_traffic_config::Directive;

use super::names::NameTable;
use super::pattern::Pattern;
use super::template::{Gap, Resolver, Template};

pub struct Map {
    pub source: Template,
    /// The others give indices into these. The first is the default.
    pub values: Vec<Template>,
    pub names: NameTable<usize>,
    pub patterns: Vec<(Pattern, usize)>,
    pub has_hostnames: bool,
    pub is_volatile: bool,
}

impl Map {
    pub fn new(directive: &Directive, resolver: &mut impl Resolver) -> Result<Self, Gap> {
        let has = |flag| directive.block.iter().any(|line| line.name.is(flag) && line.arguments.is_empty());
        let mut map = Self {
            source: resolver.template(&directive.arguments[0])?,
            values: vec![Template(Vec::new())],
            names: NameTable::default(),
            patterns: Vec::new(),
            has_hostnames: has("hostnames"),
            is_volatile: has("volatile"),
        };
        for line in directive
            .block
            .iter()
            .filter(|line| !line.name.is("hostnames") && !line.name.is("volatile") || !line.arguments.is_empty())
        {
            let [value] = &line.arguments[..] else { return Err(Gap::malformed(line)) };
            let (value, index) = (resolver.template(value)?, map.values.len());
            let mut pattern = |text, ignores_case| Pattern::new(text, ignores_case, &line.position, resolver);
            match &*line.name {
                b"default" => {
                    map.values[0] = value;
                    continue;
                }
                [b'~', b'*', text @ ..] => map.patterns.push((pattern(text, true)?, index)),
                [b'~', text @ ..] => map.patterns.push((pattern(text, false)?, index)),
                [b'\\', name @ ..] | name if map.has_hostnames => map.names.add_host(name, index),
                [b'\\', name @ ..] | name => map.names.add_exact(name, index),
            }
            map.values.push(value);
        }
        Ok(map)
    }
}
