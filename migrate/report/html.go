package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"strings"
)

var (
	//go:embed page/report.html
	pageTemplate string
	//go:embed page/style.css
	pageStyle string
	//go:embed page/filter.js
	pageScript string
)

// mostOpen is the most sections that start expanded. A browser lays out only expanded sections, so a page with
// thousands of NSGs stays usable.
const mostOpen = 20

// htmlPage is the data for the template page/report.html.
type htmlPage struct {
	*document
	Style  template.CSS
	Script template.JS
	// Policy is the Content-Security-Policy. It allows no script but Script, and no network request.
	Policy string
}

func writeHTML(w io.Writer, result Reportable, _ Style) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"plain": Plain, "rows": htmlRows, "bars": htmlBars,
		"startsOpen": func(s section) bool { return s.Anchor == 1 || s.Anchor <= mostOpen && !s.Quiet },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	hash := sha256.Sum256([]byte(pageScript))
	scriptSource := "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
	out := bufio.NewWriterSize(w, 1<<16)
	err = t.Execute(out, htmlPage{
		document: result.document(page), Style: template.CSS(pageStyle), Script: template.JS(pageScript),
		Policy: "default-src 'none'; style-src 'unsafe-inline'; script-src " + scriptSource,
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// htmlBuilder writes the markup for each rule. That is nearly all of a large page, and the template
// would take ten times as long to write it.
type htmlBuilder struct{ strings.Builder }

// add appends constant markup, and then text, which it escapes for an element or a quoted attribute.
func (b *htmlBuilder) add(markup, text string) {
	b.WriteString(markup)
	b.WriteString(template.HTMLEscapeString(Plain(text)))
}

func htmlRows(t table) template.HTML {
	var b htmlBuilder
	b.Grow(200 * len(t.Rows))
	for _, r := range t.Rows {
		b.add("\n<tr class=\"", string(r.Cells[0].Tone))
		b.add(`">`, "")
		for _, c := range r.Cells {
			b.add("<td>", "")
			if c.Days != nil {
				b.addDays(c.Days)
			}
			b.add("", c.Text)
			for _, note := range c.Notes {
				b.add("<small>", note)
				b.add("</small>", "")
			}
		}
		b.add("</tr>", "")
	}
	return template.HTML(b.String())
}

func (b *htmlBuilder) addDays(p *dayPicture) {
	b.add(`<svg preserveAspectRatio="none" role="img" viewBox="`, p.ViewBox)
	b.add(`" aria-label="`, p.Label)
	b.add(`"><path class="unlogged" d="`, p.Unlogged)
	b.add(`"/><path class="partial" d="`, p.Partial)
	b.add(`"/><path d="`, p.Hits)
	b.add(`"/></svg>`, "")
}

func htmlBars(bars []portBar) template.HTML {
	var b htmlBuilder
	for _, bar := range bars {
		b.add(`<li class="today-`, bar.Today.String())
		b.add(` after-`, bar.After.String())
		b.add(`">`, bar.Label)
		b.add("<b>", bar.caption())
		b.add("</b></li>", "")
	}
	return template.HTML(b.String())
}
