//! The options that an engine declares in its `uci` reply.

use super::Fault;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EngineOption {
    pub name: String,
    pub kind: OptionKind,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OptionKind {
    Check,
    Spin { min: i64, max: i64 },
    Combo(Vec<String>),
    Button,
    Text,
}

impl EngineOption {
    /// Reads `option name Skill Level type spin default 20 min 0 max 20`.
    pub(super) fn parse(line: &str) -> Option<EngineOption> {
        let words: Vec<_> = line.split_whitespace().collect();
        let words = words.strip_prefix(&["option", "name"])?;
        let (name, rest) = words.split_at(words.iter().position(|&word| word == "type")?);
        let is_key = |word: &&str| ["default", "min", "max", "var"].contains(word);
        let fields: Vec<_> = rest.chunk_by(|_, next| !is_key(next)).collect();
        let values = |key| {
            let keyed = fields.iter().filter(move |field| field[0] == key);
            keyed.map(|field| field[1..].join(" "))
        };
        let number = |key| values(key).next()?.parse().ok();
        let kind = match *rest.get(1)? {
            "check" => OptionKind::Check,
            "spin" => OptionKind::Spin {
                min: number("min").unwrap_or(i64::MIN),
                max: number("max").unwrap_or(i64::MAX),
            },
            "combo" => OptionKind::Combo(values("var").collect()),
            "button" => OptionKind::Button,
            _ => OptionKind::Text,
        };
        Some(EngineOption {
            name: name.join(" "),
            kind,
        })
    }

    /// The `setoption` line for `value`, or else the values allowed, in words.
    fn command(&self, value: &str) -> Result<String, String> {
        let value = match &self.kind {
            OptionKind::Button => return Ok(format!("setoption name {}\n", self.name)),
            OptionKind::Check => one_of(&["true", "false"], value)?,
            OptionKind::Combo(choices) => one_of(choices, value)?,
            OptionKind::Spin { min, max } => match value.parse::<i64>() {
                Ok(number) if (min..=max).contains(&&number) => number.to_string(),
                _ => return Err(format!("a whole number from {min} to {max}")),
            },
            OptionKind::Text if value.contains(char::is_control) => {
                return Err("one line of text".into());
            }
            OptionKind::Text => value.to_owned(),
        };
        Ok(format!("setoption name {} value {value}\n", self.name))
    }
}

pub(super) fn find<'a>(declared: &'a [EngineOption], name: &str) -> Option<&'a EngineOption> {
    let mut declared = declared.iter();
    declared.find(|option| option.name.eq_ignore_ascii_case(name))
}

/// The line that sets an option. Engines ignore a wrong one in silence, so it is checked here.
pub fn setoption(
    engine: &str,
    declared: &[EngineOption],
    name: &str,
    value: &str,
) -> Result<String, Fault> {
    let Some(option) = find(declared, name) else {
        let known: Vec<_> = declared.iter().map(|o| o.name.as_str()).collect();
        return Err(Fault::BadOption(format!(
            "{engine} has no option `{name}`. Its options are: {}.",
            known.join(", ")
        )));
    };
    option.command(value).map_err(|allowed| {
        Fault::BadOption(format!(
            "{engine} takes {allowed} for {}, not {value:?}.",
            option.name
        ))
    })
}

fn one_of(choices: &[impl AsRef<str>], value: &str) -> Result<String, String> {
    let choices: Vec<_> = choices.iter().map(AsRef::as_ref).collect();
    let choice = choices.iter().find(|c| c.eq_ignore_ascii_case(value));
    choice
        .map(ToString::to_string)
        .ok_or_else(|| choices.join(" or "))
}
