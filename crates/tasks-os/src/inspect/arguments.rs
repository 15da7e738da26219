//! Reading a process's arguments and variables in the form that macOS gives them (`KERN_PROCARGS2`).

/// `area` has the number of arguments, the program's path, padding, the arguments and the variables.
pub(super) fn parse(area: &[u8]) -> Option<(Vec<String>, Vec<String>)> {
    let (count, strings) = area.split_first_chunk()?;
    let strings = strings.split(|&byte| byte == 0).skip(1).skip_while(|it| it.is_empty());
    let mut strings = strings.map(|it| String::from_utf8_lossy(it).into_owned());
    let arguments = strings.by_ref().take(u32::from_ne_bytes(*count) as usize).collect();
    Some((arguments, strings.take_while(|it| !it.is_empty()).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_tells_arguments_from_variables() {
        let area = [&3_u32.to_ne_bytes()[..], b"/bin/x\0\0\0x\0\0A=1\0B=2\0\0\0apple=3\0"].concat();
        let (arguments, variables) = parse(&area).unwrap();
        assert_eq!(arguments, ["x", "", "A=1"]);
        assert_eq!(variables, ["B=2"]);
        assert_eq!(parse(b"\x01"), None);
    }
}
