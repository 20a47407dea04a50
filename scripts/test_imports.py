"""Shows that imports.py finds each form of cycle, and nothing else."""

import contextlib
import io
import tempfile
import unittest
from pathlib import Path

import imports

A_AND_B = ["a.rs -> b.rs -> a.rs"]


def cycles(sources: dict[str, str]) -> list[str]:
    return [cycle.splitlines()[0] for cycle in imports.cycles(sources)]


def with_b(code: str, lib: str = "") -> list[str]:
    """The cycles of a crate in which a.rs imports b.rs, which holds `code`."""
    a = """use crate::b::B; pub struct A; pub fn a() {} pub static mut S: u8 = 0;
           pub mod inner { pub enum E { V } } define!(Made);
           #[macro_export] macro_rules! m { () => {} }"""
    return cycles({"lib.rs": f"mod a; mod b; {lib}", "a.rs": a, "b.rs": f"{code} pub struct B;"})


class Files(unittest.TestCase):
    def test_each_form_of_import(self) -> None:
        for code in [
            "use crate::a::A;",
            "use super::a::A as Other;",
            "use self::super::a::S;",
            "use crate::{a::{inner::{E::V}}, b::B as C};",
            "use crate::a::{self as x}; fn f() { x::a() }",
            "use crate::a::*;",
            "use super::*; fn f(_: a::A) {}",
            "fn f() { use crate::a::A; }",
            "fn f() -> Vec<crate::a::A> {}",
            "fn f(_: *const crate::a::A) {}",
            "type T = *const super::a::A;",
            "type T = &'static crate::a::A;",
            "fn f() { 0..super::a::S }",
            "fn f() { crate::m!() }",
            "macro_rules! n { () => { $crate::a::A } }",
            "use crate::a::Made;",
            "mod own { use super::super::a::A; }",
            "pub use crate::a::A; fn f(_: A) {}",
            "#[cfg(not(test))] use crate::a::A;",
            "#[cfg(any(test, loom))] use crate::a::A;",
            "#[cfg(test)] mod tests {} use crate::a::A;",
            "struct S { #[cfg(test)] x: u8, y: crate::a::A }",
            "const Q: char = '\"'; use crate::a::A; const R: char = '\"';",
        ]:
            with self.subTest(code):
                self.assertEqual(with_b(code), A_AND_B)

    def test_what_is_no_import(self) -> None:
        for code in [
            "pub use crate::a::A;",
            "pub(crate) use crate::a::*;",
            "// crate::a::A\n /* /* nested */ crate::a::A */",
            'const T: &str = "\\" crate::a::A"; const U: &str = r#"" crate::a::A"#;',
            "use other::a::A; use ::a::A as C;",
            "use super::*; fn f(a: u8) { x.a(); }",
            "#[cfg(test)] mod tests { use crate::a::A; }",
            "#[cfg(all(test, not(loom)))] mod elsewhere;",
            "#[cfg(test)] fn f<T, U>(_: T) { crate::a::a() }",
        ]:
            with self.subTest(code):
                self.assertEqual(with_b(code), [])

    def test_a_re_export_leads_to_the_definition(self) -> None:
        for code, lib in [
            ("use crate::A;", "pub use a::A;"),
            ("use crate::A;", "pub use self::a::*;"),
            ("use crate::New;", "pub(crate) use a::{A as New};"),
            ("use crate::internal::A;", "pub mod internal { pub use crate::a::A; }"),
            ("fn f() { crate::a() }", "pub use a::a;"),
        ]:
            with self.subTest(lib):
                self.assertEqual(with_b(code, lib), A_AND_B)

    def test_a_longer_cycle(self) -> None:
        steps = [("a", "b"), ("b", "c"), ("c", "a")]
        sources = {"main.rs": "mod a; mod b; mod c;"}
        sources |= {f"{x}.rs": f"pub struct S(crate::{y}::S);" for x, y in steps}
        self.assertEqual(cycles(sources), ["a.rs -> b.rs -> c.rs -> a.rs"])

    def test_a_parent_and_its_child(self) -> None:
        child = {"c.rs": "use super::P; pub struct C;"}
        for parent in ["struct P(c::C);", "use c::C; struct P;", "pub use c::C; struct P(C);"]:
            found = cycles({"lib.rs": f"mod c; {parent}", **child})
            self.assertEqual(found, ["c.rs -> lib.rs -> c.rs"])
        self.assertEqual(cycles({"lib.rs": "mod c; pub use c::C; struct P;", **child}), [])


class Directories(unittest.TestCase):
    def crate(self, other: dict[str, str]) -> list[str]:
        """In d/, one file imports from `e` and another has an item for it."""
        d = {"d/mod.rs": "mod x; mod y;", "d/x.rs": "use crate::e::E;", "d/y.rs": "pub struct Y;"}
        return cycles({"lib.rs": "mod d; mod e;", **d, **other})

    def test_two_directories_whose_files_have_no_cycle(self) -> None:
        e = {"e.rs": "mod x; mod y; pub use y::E;", "e/y.rs": "pub struct E;"}
        self.assertEqual(self.crate({**e, "e/x.rs": "use crate::d::y::Y;"}), ["d/ -> e/ -> d/"])
        self.assertEqual(self.crate({**e, "e/x.rs": ""}), [])

    def test_a_directory_and_a_file_beside_it(self) -> None:
        found = self.crate({"e.rs": "pub struct E(crate::d::y::Y);"})
        self.assertEqual(found, ["d/ -> e.rs -> d/"])


class Inlining(unittest.TestCase):
    def status(self, crate: str, count: int) -> int:
        with tempfile.TemporaryDirectory() as root, contextlib.redirect_stdout(io.StringIO()):
            source = Path(root, "crates", crate, "src")
            source.mkdir(parents=True)
            code = "// #[inline(always)]\n" + "#[inline(always)] fn f() {}" * count
            (source / "lib.rs").write_text(code)
            return imports.main([str(source)])

    def test_only_the_core_may_force_more_than_eight(self) -> None:
        self.assertEqual(self.status("engine", 8), 0)
        self.assertEqual(self.status("engine", 9), 1)
        self.assertEqual(self.status("core", 9), 0)


if __name__ == "__main__":
    unittest.main()
