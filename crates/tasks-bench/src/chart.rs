//! The comparison as an SVG: one panel of bars for each measure, each on a linear scale of its own.

use crate::{
    report::{Report, Row, number},
    subjects::NAMES,
};

const PANEL: (usize, usize) = (380, 136);
const LABELS: f64 = 140.0;
const BARS: f64 = 180.0;

pub(crate) fn draw(report: &Report) -> String {
    let (width, height) = (2 * PANEL.0, report.compared.len().div_ceil(2) * PANEL.1 + 8);
    let panels: String = report.compared.iter().enumerate().map(panel).collect();
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}' \
         font-family='system-ui, sans-serif' font-size='12' fill='#1f2328'>\n\
         <title>tasks beside its peers; shorter bars are better</title>\n\
         <rect width='100%' height='100%' rx='6' fill='#fff'/>\n{panels}</svg>\n"
    )
}

fn panel((index, row): (usize, &Row)) -> String {
    let longest = row.figures.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let bar = |(place, (name, figure)): (usize, (&&str, &f64))| {
        let (y, length) = (48 + 20 * place, (figure / longest * BARS).max(1.5));
        let colour = if place == 0 { "#0969da" } else { "#afb8c1" };
        format!(
            "<text x='{}' y='{}' text-anchor='end'>{name}</text>\
             <rect x='{LABELS}' y='{y}' width='{length:.1}' height='14' fill='{colour}'/>\
             <text x='{:.1}' y='{}'>{}</text>\n",
            LABELS - 6.0,
            y + 11,
            LABELS + length + 5.0,
            y + 11,
            number(*figure),
        )
    };
    format!(
        "<g transform='translate({} {})'>\n<text x='14' y='22' font-size='13' font-weight='600'>{}</text>\
         <text x='14' y='38' fill='#59636e'>{}</text>\n{}</g>\n",
        index % 2 * PANEL.0,
        index / 2 * PANEL.1,
        row.measure.replace('`', ""),
        row.unit.name().replace('`', ""),
        NAMES.iter().zip(&row.figures).enumerate().map(bar).collect::<String>(),
    )
}
