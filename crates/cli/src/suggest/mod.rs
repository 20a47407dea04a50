//! `limit-traffic suggest`: the least `burst` that each client would have needed, at each of a ladder of rates.

mod advice;
mod command;
mod keys;
mod needs;

pub use command::run;
