//! What a bare word means to kubectl, which reads YAML 1.1.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bare {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text,
}

pub fn resolve(word: &str) -> Bare {
    match word {
        "" | "~" | "null" | "Null" | "NULL" => Bare::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Bare::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Bare::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Bare::Float(f64::NAN),
        _ if !word.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => Bare::Text,
        _ if matches!(word.strip_prefix(['+', '-']).unwrap_or(word), ".inf" | ".Inf" | ".INF") => {
            Bare::Float(f64::INFINITY)
        }
        _ => {
            let digits = word.replace('_', "");
            integer(&digits).map(Bare::Integer).or_else(|| float(&digits)).unwrap_or(Bare::Text)
        }
    }
}

fn integer(word: &str) -> Option<i128> {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    Some(if word.starts_with('-') { -size } else { size })
}

fn float(word: &str) -> Option<Bare> {
    let number = word.parse().ok().filter(|number: &f64| number.is_finite())?;
    // kubectl sends `2.0` as `2`, which is an integer to the API server.
    Some(if number.fract() == 0.0 && number.abs() < 1e18 { Bare::Integer(number as i128) } else { Bare::Float(number) })
}
