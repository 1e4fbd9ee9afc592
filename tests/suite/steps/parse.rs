//! The notation: commands, pipes, `&&`, `||`, `!`, groups, `for`, functions, redirects and quotes.

#[derive(Clone, Debug)]
pub enum Step {
    Sequence(Vec<Step>),
    And(Box<Step>, Box<Step>),
    Or(Box<Step>, Box<Step>),
    Not(Box<Step>),
    Pipe(Box<Step>, Box<Step>),
    /// What is in parentheses keeps its folder and variables to itself.
    Apart(Box<Step>),
    For(String, Vec<Word>, Box<Step>),
    Define(String, Box<Step>),
    Redirected(Box<Step>, Redirect),
    Command(Vec<(String, Word)>, Vec<Word>),
}

#[derive(Clone, Debug)]
pub enum Redirect {
    Input(Word),
    Replace(Word),
    Append(Word),
    DropErrors,
    ErrorsToOutput,
    OutputToErrors,
}

pub type Word = Vec<Part>;

#[derive(Clone, Debug)]
pub enum Part {
    Bare(char),
    Quoted(String),
    Variable(String),
    /// `$(…)` in quotes.
    Output(Step),
    /// `$(…)` without quotes, which is one word for each line.
    Lines(Step),
}

const NEEDS_BASH: [&str; 8] = [
    "if", "while", "case", "trap", "exec", "ulimit", "wait", "command",
];

pub fn parse(text: &str) -> Step {
    let mut parser = Parser { rest: text };
    let steps = parser.sequence();
    parser.expect(parser.rest.is_empty());
    steps
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expect(&self, is_met: bool) {
        assert!(is_met, "this needs `Sandbox::bash`: {}", self.rest);
    }

    fn take(&mut self, token: &str) -> bool {
        let rest = self.rest.strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest.trim_start_matches(is_wanted);
        let taken = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        taken
    }

    fn skip_blanks(&mut self) {
        while self.take(" ") || self.take("\\\n") {}
        if self.take("#") {
            self.take_while(|next| next != '\n');
        }
    }

    fn token(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.take(token)
    }

    fn require(&mut self, token: &str) {
        self.take_while(|next| " ;\n".contains(next));
        let is_there = self.take(token);
        self.expect(is_there);
    }

    fn first_word(&self) -> &'a str {
        self.rest.split(ends_word).next().unwrap()
    }

    fn name(&mut self) -> String {
        self.take_while(is_in_name).into()
    }

    fn sequence(&mut self) -> Step {
        let mut steps = Vec::new();
        loop {
            while self.token(";") || self.token("\n") {}
            let is_closed = self.rest.starts_with([')', '}']) || self.first_word() == "done";
            if self.rest.is_empty() || is_closed {
                return Step::Sequence(steps);
            }
            steps.push(self.alternatives());
        }
    }

    fn alternatives(&mut self) -> Step {
        let mut step = self.pipeline();
        loop {
            step = if self.token("&&") {
                Step::And(step.into(), self.pipeline().into())
            } else if self.token("||") {
                Step::Or(step.into(), self.pipeline().into())
            } else {
                return step;
            };
        }
    }

    fn pipeline(&mut self) -> Step {
        if self.token("! ") {
            return Step::Not(self.pipeline().into());
        }
        let mut step = self.redirected();
        while !self.rest.starts_with("||") && self.token("|") {
            step = Step::Pipe(step.into(), self.redirected().into());
        }
        step
    }

    fn redirected(&mut self) -> Step {
        let mut step = self.command();
        let redirects = Vec::from_iter(std::iter::from_fn(|| self.redirect()));
        for redirect in redirects.into_iter().rev() {
            step = Step::Redirected(step.into(), redirect);
        }
        step
    }

    fn redirect(&mut self) -> Option<Redirect> {
        Some(match () {
            () if self.token("2>&1") => Redirect::ErrorsToOutput,
            () if self.token("2>/dev/null") => Redirect::DropErrors,
            () if self.token(">&2") => Redirect::OutputToErrors,
            () if self.token(">>") => Redirect::Append(self.required_word()),
            () if self.token(">") => Redirect::Replace(self.required_word()),
            () if self.token("<") => Redirect::Input(self.required_word()),
            () => return None,
        })
    }

    fn closed_by(&mut self, token: &str) -> Box<Step> {
        let steps = self.sequence();
        self.require(token);
        steps.into()
    }

    fn command(&mut self) -> Step {
        if self.token("(") {
            return Step::Apart(self.closed_by(")"));
        }
        self.expect(!NEEDS_BASH.contains(&self.first_word()));
        if self.first_word() == "{" {
            self.require("{");
            return *self.closed_by("}");
        }
        if self.take("for ") {
            let name = self.name();
            self.require("in");
            let words = self.words();
            self.require("do");
            return Step::For(name, words, self.closed_by("done"));
        }
        let mut variables = Vec::new();
        loop {
            let after_name = self.rest.trim_start_matches(is_in_name);
            if !after_name.starts_with('=') && !after_name.starts_with("()") {
                break;
            }
            let name = self.name();
            if self.take("()") {
                return Step::Define(name, self.command().into());
            }
            self.require("=");
            variables.push((name, self.word()));
            self.skip_blanks();
        }
        let words = self.words();
        self.expect(!words.is_empty() || !variables.is_empty());
        Step::Command(variables, words)
    }

    fn words(&mut self) -> Vec<Word> {
        let next = || {
            self.skip_blanks();
            let is_over = self.rest.is_empty() || self.rest.starts_with(ends_word);
            (!is_over && !self.rest.starts_with("2>")).then(|| self.word())
        };
        std::iter::from_fn(next).collect()
    }

    fn required_word(&mut self) -> Word {
        self.skip_blanks();
        let word = self.word();
        self.expect(!word.is_empty());
        word
    }

    fn next_char(&mut self) -> char {
        let mut chars = self.rest.chars();
        let next = chars.next().expect("the steps end too soon");
        self.rest = chars.as_str();
        next
    }

    fn word(&mut self) -> Word {
        let mut parts = Vec::new();
        while !self.rest.is_empty() && !self.rest.starts_with(ends_word) {
            match self.next_char() {
                '\'' => {
                    parts.push(Part::Quoted(self.take_while(|next| next != '\'').into()));
                    self.next_char();
                }
                '"' => parts.extend(self.double_quoted()),
                '\\' => parts.push(Part::Quoted(self.next_char().into())),
                '$' => parts.push(self.dollar(Part::Lines)),
                other => parts.push(Part::Bare(other)),
            }
        }
        parts
    }

    fn double_quoted(&mut self) -> Word {
        let mut parts = vec![Part::Quoted(String::new())];
        loop {
            parts.push(match self.next_char() {
                '"' => return parts,
                '$' => self.dollar(Part::Output),
                '\\' if self.rest.starts_with(['"', '$', '\\']) => {
                    Part::Quoted(self.next_char().into())
                }
                other => Part::Quoted(other.into()),
            });
        }
    }

    fn dollar(&mut self, output: fn(Step) -> Part) -> Part {
        if self.take("(") {
            self.expect(!self.rest.starts_with('('));
            return output(*self.closed_by(")"));
        }
        let name = self.name();
        self.expect(!name.is_empty());
        Part::Variable(name)
    }
}

fn is_in_name(next: char) -> bool {
    next.is_ascii_alphanumeric() || next == '_'
}

fn ends_word(next: char) -> bool {
    " \n;&|<>()".contains(next)
}
