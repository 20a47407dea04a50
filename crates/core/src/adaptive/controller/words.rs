//! A controller as words for shared memory. Any mixture of two controllers' words is a valid controller.

use super::{Controller, Phase, Trust};

impl Controller {
    pub const WORDS: usize = 15;

    pub fn to_words(mut self) -> [u64; Self::WORDS] {
        let mut words = [0; Self::WORDS];
        let [numbers @ .., trust, phase] = &mut words;
        (*trust, *phase) = (self.trust as u64, self.phase as u64);
        numbers.iter_mut().zip(self.numbers()).for_each(|(word, number)| *word = number.to_bits().into());
        words
    }

    pub fn from_words([numbers @ .., trust, phase]: [u64; Self::WORDS]) -> Self {
        let phases = [Phase::Steer, Phase::Dip, Phase::Search, Phase::Outage];
        let trusts = [Trust::Provisional, Trust::Tested];
        let mut controller = Self {
            phase: phases.into_iter().find(|&known| known as u64 == phase).unwrap_or_default(),
            trust: trusts.into_iter().find(|&known| known as u64 == trust).unwrap_or_default(),
            ..Self::default()
        };
        controller.numbers().into_iter().zip(numbers).for_each(|(number, word)| *number = f32::from_bits(word as u32));
        // A number that is not finite would never be corrected, so the controller starts over instead.
        if controller.numbers().iter().all(|number| number.is_finite()) { controller } else { Self::default() }
    }

    fn numbers(&mut self) -> [&mut f32; Self::WORDS - 2] {
        [
            &mut self.limit,
            &mut self.usual_limit,
            &mut self.limit_before_search,
            &mut self.baseline.latency,
            &mut self.baseline.variance,
            &mut self.search.in_progress,
            &mut self.search.slowness,
            &mut self.search.throughput,
            &mut self.slowness,
            &mut self.spread,
            &mut self.excess,
            &mut self.slack,
            &mut self.strain,
        ]
    }
}
