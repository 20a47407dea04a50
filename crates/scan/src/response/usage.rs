//! Brings each provider's token counts to one meaning.

/// The tokens that a reply reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// The prompt's tokens, cached ones included.
    pub input: u64,
    /// The generated tokens, reasoning included.
    pub output: u64,
    /// The part of the input that was read from a cache.
    pub cached: u64,
    /// The total that the reply states, or else input and output together.
    pub total: u64,
    /// False while a stream has given only early or running figures.
    pub is_final: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Figure {
    /// Input that includes the cache's.
    Prompt,
    /// Input to which `CacheRead` and `CacheWrite` must be added.
    Input,
    CacheRead,
    CacheWrite,
    /// A part of the input that is already counted in it.
    Cached,
    /// Gemini's further input from the results of its own tools.
    ToolPrompt,
    Output,
    /// Gemini's reasoning, which its output leaves out.
    Thoughts,
    Total,
}

/// The last value of each figure.
#[derive(Clone, Copy, Default)]
pub struct Figures([Option<u64>; Figure::Total as usize + 1]);

impl Figures {
    pub fn set(&mut self, figure: Figure, tokens: u64) {
        self.0[figure as usize] = Some(tokens);
    }

    fn get(&self, figure: Figure) -> Option<u64> {
        self.0[figure as usize]
    }

    fn sum(&self, figures: &[Figure]) -> u64 {
        figures.iter().filter_map(|figure| self.get(*figure)).fold(0, u64::saturating_add)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    pub fn update(&mut self, later: &Figures) {
        // An earlier total does not cover later figures.
        self.0[Figure::Total as usize] = None;
        for (own, later) in self.0.iter_mut().zip(later.0) {
            *own = later.or(*own);
        }
    }

    pub fn usage(&self, is_final: bool) -> Option<Usage> {
        use Figure::*;
        // A format that we do not know may share a lesser figure's name, and must not seem to cost 0.
        if [Prompt, Input, Output, Total].iter().all(|figure| self.get(*figure).is_none()) {
            return None;
        }
        let stated_total = self.get(Total).filter(|total| *total > 0);
        let output = self.sum(&[Output, Thoughts]);
        let input = match (self.get(Prompt), self.get(Input), stated_total) {
            (Some(_), ..) => self.sum(&[Prompt, ToolPrompt]),
            // Some embeddings state nothing but a total.
            (None, None, Some(total)) => total.saturating_sub(output),
            _ => self.sum(&[Input, CacheRead, CacheWrite]),
        };
        let total = stated_total.unwrap_or(input.saturating_add(output));
        // Some OpenAI-style servers count reasoning only in the total.
        let output = output.max(total.saturating_sub(input));
        let cached = self.get(Cached).max(self.get(CacheRead)).unwrap_or(0).min(input);
        Some(Usage { input, output, cached, total, is_final })
    }
}
