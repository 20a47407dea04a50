//! From the clients' needs to a table and two directives.

use std::cmp::Reverse;

use limit_traffic_core::Nanos;

use super::needs::{Client, Needs};
use crate::arguments::{Share, Suggest};
use crate::log::unescape_into;
use crate::text::{counted, number, shown, table};

const SHARES: [Share; 2] = [Share::AllButOneInAHundred, Share::AllButOneInAThousand];
/// A burst is modest if it is no more than a page with its images, or is paid off in a few seconds.
const MODEST_BURST: u64 = 30;
const MODEST_TIME: Nanos = Nanos::from_secs(10);
const LISTED_CLIENTS: usize = 20;

pub struct Advice<'a> {
    pub arguments: &'a Suggest,
    /// As they are written, the slowest first.
    pub rates: Vec<&'a str>,
    pub clients: &'a [Client],
    /// With requests spread evenly, and for a log with whole seconds also with all at once.
    pub readings: &'a [Needs],
}

impl Share {
    fn percent(self) -> &'static str {
        if self == Self::AllButOneInAHundred { "99%" } else { "99.9%" }
    }

    fn one_in(self) -> usize {
        if self == Self::AllButOneInAHundred { 100 } else { 1000 }
    }
}

impl Advice<'_> {
    /// The least burst that spares this share of the clients.
    fn least_burst(&self, needs: &Needs, rate: usize, share: Share) -> u64 {
        // A client whose only lines were skipped has a number, and needs nothing.
        let mut bursts: Vec<_> = needs.bursts(rate).collect();
        *bursts.select_nth_unstable_by_key(self.client_count() / share.one_in(), |burst| Reverse(*burst)).1
    }

    fn client_count(&self) -> usize {
        self.clients.iter().filter(|client| client.requests > 0).count()
    }

    /// One that holds under every reading of the times.
    fn safe_burst(&self, rate: usize, share: Share) -> u64 {
        self.readings.iter().map(|needs| self.least_burst(needs, rate, share)).max().unwrap_or(0)
    }

    /// The comments, and then the directives. `key_of` gives a client's key as it is shown.
    pub fn lines(&self, key_of: impl Fn(usize) -> String) -> (Vec<String>, Vec<String>) {
        let default = SHARES[usize::from(self.client_count() >= SHARES[1].one_in())];
        let share = self.arguments.spare.unwrap_or(default);
        let is_chosen = |rate: &usize| match &self.arguments.rate {
            Some((given, _)) => self.rates[*rate] == given,
            None => self.safe_burst(*rate, share) <= MODEST_BURST.max(self.readings[0].requests_in(*rate, MODEST_TIME)),
        };
        let rate = (0..self.rates.len()).find(is_chosen).unwrap_or(self.rates.len() - 1);
        let burst = self.safe_burst(rate, share);

        let clients = counted(self.client_count() as u64, "client");
        let mut comments = vec![format!("The least burst that spares this share of the {clients}:")];
        comments.extend(table(&self.ladder()).iter().map(|row| format!("  {row}")));
        if self.readings.len() > 1 {
            comments.push(
                "The log has only whole seconds. \"At once\" is the worst case, and the directives allow for it."
                    .into(),
            );
        }
        comments.push(String::new());
        comments.push(format!(
            "{} with burst={burst} spares at least {} of the clients.",
            self.rates[rate],
            share.percent()
        ));
        comments.extend(self.clients_beyond(rate, burst, key_of));
        (comments, self.directives(self.rates[rate], burst))
    }

    fn ladder(&self) -> Vec<Vec<String>> {
        let columns =
            || self.readings.iter().zip(["", " at once"]).flat_map(|reading| SHARES.map(|share| (reading, share)));
        let headings = columns().map(|((_, suffix), share)| format!("{}{suffix}", share.percent()));
        let row = |(rate, name): (usize, &&str)| {
            let bursts = columns().map(|((needs, _), share)| self.least_burst(needs, rate, share).to_string());
            [name.to_string()].into_iter().chain(bursts).collect()
        };
        [["rate".into()].into_iter().chain(headings).collect()]
            .into_iter()
            .chain(self.rates.iter().enumerate().map(row))
            .collect()
    }

    fn clients_beyond(&self, rate: usize, burst: u64, key_of: impl Fn(usize) -> String) -> Vec<String> {
        let needs = self.readings[self.readings.len() - 1].bursts(rate).enumerate();
        let mut beyond: Vec<_> = needs
            .filter(|(_, need)| *need > burst)
            .map(|(client, need)| (Reverse(need), key_of(client), client))
            .collect();
        beyond.sort();
        let line = |(Reverse(need), key, client): &(Reverse<u64>, String, usize)| {
            let (client, mut agent) = (&self.clients[*client], Vec::new());
            unescape_into(&client.agent, &mut agent);
            format!("  {key} needs {}, with {}  {}", number(*need), counted(client.requests, "request"), shown(&agent))
        };
        let heading = match beyond.len() {
            0 => "No client is beyond it.".into(),
            count @ ..=LISTED_CLIENTS => format!("Beyond it: {}.", counted(count as u64, "client")),
            count => format!("Beyond it: {}, of which these go furthest.", counted(count as u64, "client")),
        };
        [heading].into_iter().chain(beyond.iter().take(LISTED_CLIENTS).map(line)).collect()
    }

    fn directives(&self, rate: &str, burst: u64) -> Vec<String> {
        let name = if self.arguments.stock { "limit_req" } else { "limit_traffic_req" };
        let zone = format!("{name}_zone {} zone=suggested:10m rate={rate};", quoted(&self.arguments.key));
        // Stock nginx refuses `burst=0`, which is its default.
        let options = if burst > 0 { format!(" burst={burst} nodelay") } else { String::new() };
        let limit = format!("{name} zone=suggested{options};");
        match &self.arguments.path {
            Some(path) => vec![zone, format!("location {} {{", quoted(path)), format!("    {limit}"), "}".into()],
            None => vec![zone, limit],
        }
    }
}

/// As one word of nginx's configuration.
fn quoted(text: &str) -> String {
    match text.contains(|character: char| character.is_whitespace() || ";{}\"'\\#".contains(character)) {
        true => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        false => text.into(),
    }
}
