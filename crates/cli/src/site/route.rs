//! From a line to its itinerary: the places at which limits apply, and the values that they need there.

use anyhow::{Result, anyhow};
use limit_traffic_config::{Expression, Stage};

use super::locations::Locations;
use super::script::{Ending, Script};
use super::servers::Servers;
use crate::conf::Outline;
use crate::limits::Limits;
use crate::log::{Interpreter, Line, Span};
use crate::variables::{Compiler, Request, Resolver, Scratch, Template, Variables};

/// nginx gives up on a request that is rewritten more often.
const MOST_LOCATIONS: usize = 11;
const PHASES: [Stage; 3] = [Stage::Rewrite, Stage::Access, Stage::PreContent];

/// A phase in which a request meets limits.
#[derive(Clone, Copy)]
pub struct Stop {
    pub scope: u32,
    pub phase: Stage,
    /// How many of the itinerary's values are known by then.
    pub values: u32,
}

/// Its spans are of the lists in [`Itineraries`].
#[derive(Clone, Copy)]
pub struct Itinerary {
    pub stops: Span,
    pub values: Span,
}

#[derive(Default)]
pub struct Itineraries {
    pub stops: Vec<Stop>,
    /// The number of an expression, and its value in `text`.
    pub values: Vec<(u32, Span)>,
    pub text: Vec<u8>,
    scratch: Scratch,
}

/// Expressions, each after its number.
type Inputs = Vec<(u32, Template)>;

struct Place {
    script: Script,
    /// What the limits of each phase need, for the phases that have any.
    phases: Vec<(Stage, Inputs)>,
    /// What they need when the request ends.
    settles: Inputs,
    server_name: Vec<u8>,
    address_prefix: [u8; 2],
    is_internal: bool,
}

pub struct Router {
    variables: Variables,
    servers: Servers,
    /// `None` if the log has no paths.
    locations: Option<Locations>,
    /// By scope. A server without limits has none.
    places: Vec<Option<Place>>,
}

impl Router {
    /// `inputs` has what is evaluated for each of the configuration's limits.
    pub fn new(
        outline: &Outline,
        limits: &Limits,
        inputs: &[Vec<Expression>],
        (servers, mut compiler): (Servers, Compiler<'_>),
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let locations = compiler.variable("uri").is_ok().then(|| Locations::new(outline, &mut compiler)).transpose()?;
        let mut places = vec![None];
        for (server, scope) in outline.children(0) {
            let has_limits = outline.inside(server).any(|(index, _)| !limits.locations[index].limits.is_empty());
            let server_name =
                scope.named("server_name").find_map(|it| it.arguments.first()).map(|it| it.to_ascii_lowercase());
            for (index, scope) in outline.inside(server) {
                if !has_limits || servers.gap(server).is_some() {
                    places.push(None);
                    continue;
                }
                let location = &limits.locations[index];
                let own =
                    || location.limits.iter().map(|limit| (limit.directive, &limits.config.limits[limit.directive]));
                let mut phases = Vec::new();
                for phase in PHASES.into_iter().filter(|phase| own().any(|(_, limit)| limit.is_decided_in(*phase))) {
                    let needed =
                        own().filter(|(_, limit)| limit.is_decided_in(phase)).flat_map(|(index, _)| &inputs[index]);
                    phases.push((phase, compile(needed, &mut compiler)?));
                }
                places.push(Some(Place {
                    script: Script::new(&scope.directives, &mut compiler, notes),
                    phases,
                    settles: compile(
                        own().filter_map(|(_, limit)| limit.settle.as_ref()?.expression()),
                        &mut compiler,
                    )?,
                    server_name: server_name.clone().unwrap_or_default(),
                    address_prefix: location.address_prefix,
                    is_internal: scope.named("internal").next().is_some(),
                }));
            }
        }
        Ok(Self { variables: compiler.finish(), servers, locations, places })
    }

    /// Takes the request as far as nginx would, and tells `visit` of each place and phase that it comes to.
    fn follow<'a>(
        &'a self,
        request: &mut Request<'a>,
        mut visit: impl FnMut(&mut Request<'a>, usize, &'a Place, Stage),
    ) -> Option<()> {
        let server = self.servers.find(request);
        let place = self.places[server].as_ref()?;
        (request.server_name, request.address_prefix) = (&place.server_name, place.address_prefix);
        let (as_sent, mut ending) = (request.uri, place.script.run(request));
        for _ in 0..MOST_LOCATIONS {
            (ending != Ending::Answered).then_some(())?;
            let scope = self.locations.as_ref().map_or(Some(server), |locations| locations.find(server, request))?;
            let place = self.places[scope].as_ref().filter(|place| !place.is_internal || request.uri != as_sent)?;
            request.address_prefix = place.address_prefix;
            visit(request, scope, place, Stage::Rewrite);
            ending = if scope == server { Ending::Stays } else { place.script.run(request) };
            if ending == Ending::Stays {
                visit(request, scope, place, Stage::Access);
                visit(request, scope, place, Stage::PreContent);
                break;
            }
        }
        Some(())
    }
}

fn compile<'e>(expressions: impl Iterator<Item = &'e Expression>, compiler: &mut Compiler<'_>) -> Result<Inputs> {
    let mut inputs = Inputs::new();
    for expression in expressions {
        if inputs.iter().all(|(id, _)| *id as usize != expression.id) {
            inputs.push((expression.id as u32, compiler.template(&expression.text).map_err(|gap| anyhow!(gap.0))?));
        }
    }
    Ok(inputs)
}

impl Interpreter for Router {
    type Shared = Itineraries;
    type Own = Itinerary;

    fn interpret(
        &self,
        line: &Line<'_>,
        Itineraries { stops, values, text, scratch }: &mut Itineraries,
    ) -> Option<Itinerary> {
        let mut request = Request::new(&self.variables, line, scratch)?;
        let (first_stop, first_value) = (stops.len(), values.len());
        let mut evaluate = |request: &mut Request<'_>, inputs: &Inputs| {
            for (id, template) in inputs {
                let (value, start) = (request.evaluate(template), text.len());
                text.extend_from_slice(request.bytes(value));
                values.push((*id, Span::new(start, text.len())));
            }
            (values.len() - first_value) as u32
        };
        self.follow(&mut request, |request, scope, place, phase| {
            if let Some((_, inputs)) = place.phases.iter().find(|(own, _)| *own == phase) {
                stops.push(Stop { scope: scope as u32, phase, values: evaluate(request, inputs) });
            }
        });
        for place in stops[first_stop..].iter().filter_map(|stop| self.places[stop.scope as usize].as_ref()) {
            evaluate(&mut request, &place.settles);
        }
        Some(Itinerary { stops: Span::new(first_stop, stops.len()), values: Span::new(first_value, values.len()) })
    }
}
