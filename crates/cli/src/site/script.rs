//! The directives of nginx's rewrite module: `set`, `if`, `rewrite`, `return` and `break`.

use limit_traffic_config::{Directive, Word};

use crate::variables::{Compiler, Gap, Pattern, Request, Resolver, Template};

enum Statement {
    Set(usize, Template),
    If { subject: Template, test: Test, is_negated: bool, then: Script },
    Rewrite { pattern: Pattern, target: Template, keeps_arguments: bool, ending: Option<Ending> },
    End(Ending),
}

enum Test {
    IsTrue,
    Equals(Template),
    Matches(Pattern),
}

/// How a script has left the request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It stays in its location.
    Stays,
    /// Its location must be found again.
    Moved,
    /// nginx has answered it.
    Answered,
}

pub struct Script(Vec<Statement>);

impl Script {
    /// What cannot be followed is left out, and `notes` is told of it if that could send a request elsewhere.
    pub fn new(directives: &[Directive], compiler: &mut Compiler<'_>, notes: &mut Vec<String>) -> Self {
        let mut statements = Vec::new();
        for directive in directives {
            match statement(directive, compiler, notes) {
                Ok(statement) => statements.extend(statement),
                Err(Gap(reason)) if may_divert(directive) => {
                    let Directive { name, position, .. } = directive;
                    notes.push(format!("The \"{name}\" in {position} is taken never to apply: {reason}."));
                }
                // A variable that this would have set is a gap itself.
                Err(_) => {}
            }
        }
        Self(statements)
    }

    pub fn run(&self, request: &mut Request<'_>) -> Ending {
        let mut ending = Ending::Stays;
        self.run_until_end(request, &mut ending);
        ending
    }

    /// Returns whether a statement has ended the script.
    fn run_until_end(&self, request: &mut Request<'_>, so_far: &mut Ending) -> bool {
        self.0.iter().any(|statement| match statement {
            Statement::Set(variable, value) => {
                let value = request.evaluate(value);
                request.set(*variable, value);
                false
            }
            Statement::If { subject, test, is_negated, then } => {
                test.holds(subject, request) != *is_negated && then.run_until_end(request, so_far)
            }
            Statement::Rewrite { pattern, target, keeps_arguments, ending } => {
                let is_match = request.matches(pattern, request.uri);
                if is_match {
                    rewrite(request, target, *keeps_arguments);
                    *so_far = ending.unwrap_or(Ending::Moved);
                }
                is_match && ending.is_some()
            }
            Statement::End(ending) => {
                *so_far = *ending;
                true
            }
        })
    }
}

impl Test {
    fn holds(&self, subject: &Template, request: &mut Request<'_>) -> bool {
        let subject = request.evaluate(subject);
        match self {
            Self::IsTrue => !matches!(request.bytes(subject), b"" | b"0"),
            Self::Equals(other) => {
                let other = request.evaluate(other);
                request.bytes(subject) == request.bytes(other)
            }
            Self::Matches(pattern) => request.matches(pattern, subject),
        }
    }
}

fn rewrite(request: &mut Request<'_>, target: &Template, keeps_arguments: bool) {
    let (target, old) = (request.evaluate(target), std::mem::take(&mut request.arguments));
    request.uri = request.split_arguments(target);
    if keeps_arguments && !old.is_empty() {
        let between = request.keep(if request.arguments.is_empty() { b"" } else { b"&" });
        request.arguments = request.join(&[request.arguments, between, old]);
    }
}

fn may_divert(directive: &Directive) -> bool {
    !directive.name.is("set") && (!directive.name.is("if") || directive.block.iter().any(|it| is_jump(&it.name)))
}

fn is_jump(name: &Word) -> bool {
    ["return", "rewrite", "break"].iter().any(|jump| name.is(jump))
}

/// `None` for a directive of another module.
fn statement(
    directive: &Directive,
    compiler: &mut Compiler<'_>,
    notes: &mut Vec<String>,
) -> Result<Option<Statement>, Gap> {
    Ok(Some(match (&*directive.name, &directive.arguments[..]) {
        (b"set", [name, value]) => {
            let name = String::from_utf8_lossy(name.lone_variable().unwrap_or_default()).to_ascii_lowercase();
            let variable = compiler.variable(&name)?;
            return Ok(
                Some(Statement::Set(variable, compiler.template(value)?)).filter(|_| compiler.is_assignable(variable))
            );
        }
        (b"if", _) => {
            let (subject, test, is_negated) = condition(directive, compiler)?;
            Statement::If { subject, test, is_negated, then: Script::new(&directive.block, compiler, notes) }
        }
        (b"rewrite", [pattern, target, flag @ ..]) => {
            compiler.variable("uri")?;
            let pattern = Pattern::new(pattern, false, &directive.position, compiler)?;
            let is_url = ["http://", "https://", "$scheme"].iter().any(|start| target.starts_with(start.as_bytes()));
            let ending = match flag.first().map(|flag| &**flag) {
                _ if is_url => Some(Ending::Answered),
                Some(b"last") => Some(Ending::Moved),
                Some(b"break") => Some(Ending::Stays),
                flag => flag.map(|_| Ending::Answered),
            };
            // Where a client is sent does not matter.
            let path = if ending == Some(Ending::Answered) { b"" } else { target.strip_suffix(b"?").unwrap_or(target) };
            Statement::Rewrite {
                pattern,
                target: compiler.template(&Word::new(path))?,
                keeps_arguments: !target.ends_with(b"?"),
                ending,
            }
        }
        (b"return", _) => Statement::End(Ending::Answered),
        (b"break", _) => Statement::End(Ending::Stays),
        (name, _) if name.starts_with(b"rewrite_by_lua") => return Err(Gap("it is Lua".into())),
        _ => return Ok(None),
    }))
}

/// The subject of an `if`, its test, and whether that is negated.
fn condition(directive: &Directive, compiler: &mut Compiler<'_>) -> Result<(Template, Test, bool), Gap> {
    let mut words: Vec<&[u8]> = directive.arguments.iter().map(|word| &**word).collect();
    // A bracket is a word of its own, or a part of the one beside it.
    if let Some(first) = words.first_mut() {
        *first = first.strip_prefix(b"(").unwrap_or(first);
    }
    if let Some(last) = words.pop().map(|last| last.strip_suffix(b")").unwrap_or(last)) {
        words.extend(Some(last).filter(|last| !last.is_empty()));
    }
    let mut template = |text| compiler.template(&Word::new(text));
    match words.strip_prefix(&[b"" as &[u8]]).unwrap_or(&words) {
        [subject] => Ok((template(subject)?, Test::IsTrue, false)),
        [subject, operator @ (b"=" | b"!="), value] => {
            Ok((template(subject)?, Test::Equals(template(value)?), operator[0] == b'!'))
        }
        [subject, operator @ (b"~" | b"~*" | b"!~" | b"!~*"), pattern] => {
            let subject = template(subject)?;
            let pattern = Pattern::new(pattern, operator.ends_with(b"*"), &directive.position, compiler)?;
            Ok((subject, Test::Matches(pattern), operator[0] == b'!'))
        }
        _ => Err(Gap("it tests a file".into())),
    }
}
