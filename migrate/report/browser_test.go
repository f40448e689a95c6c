package report

import (
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// inBrowser opens a report in a frame of headless Chromium, and returns what
// the body of a JavaScript function says about it. The function can use doc,
// rows() for the rules in sight, and filter(id, value).
func inBrowser(t *testing.T, r *Report, frameAttributes, script string) string {
	t.Helper()
	tooltest.Long(t)
	chromium := tooltest.OnPath(t, "chromium")
	pages := map[string]string{"/favicon.ico": "", "/report": render(t, r, HTML, Style{}), "/": `<pre id="out"></pre>
		<iframe src="/report" width="1200" height="900" ` + frameAttributes + `></iframe>
		<script>onload = () => {
			const doc = document.querySelector("iframe").contentDocument;
			const rows = () => [...doc.querySelectorAll("details[open] tbody tr")].filter((r) => r.checkVisibility()).map((r) => r.cells[2].firstChild.data);
			const filter = (id, value) => {
				doc.getElementById(id).value = value;
				doc.getElementById(id).dispatchEvent(new Event("input", { bubbles: true }));
			};
			document.getElementById("out").textContent = (() => {` + script + `})();
		}</script>`}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		page, ok := pages[req.URL.String()]
		if !ok {
			t.Errorf("the report asked for %s%s", req.Host, req.URL.Path)
		}
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, page)
	}))
	defer server.Close()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + t.TempDir(), "--dump-dom", server.URL,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	dom, err := exec.CommandContext(t.Context(), chromium, args...).Output()
	out := regexp.MustCompile(`(?s)<pre id="out">(.*?)</pre>`).FindSubmatch(dom)
	if err != nil || out == nil {
		t.Fatalf("%v:\n%s", err, dom)
	}
	return html.UnescapeString(string(out[1]))
}

func TestInABrowser(t *testing.T) {
	const colors = `const s = getComputedStyle(doc.body); return s.color + " on " + s.backgroundColor`
	for _, c := range []struct {
		name                string
		report              *Report
		frame, script, want string
	}{
		{name: "by status", report: sample(t), frame: "", script: `filter("status", "orphan"); return rows()`, want: "allow-https,ftp"},
		{name: "by text", report: sample(t), frame: "", script: `filter("text", "SHOP-web 443"); filter("status", "managed"); return rows()`, want: "https"},
		{name: "unfiltered again", report: sample(t), frame: "", script: `filter("text", "ftp"); filter("text", ""); return rows().length`, want: "9"},
		{name: "without scripts", report: sample(t), frame: `sandbox="allow-same-origin"`, script: `return [rows().length, doc.getElementById("filter").checkVisibility()]`, want: "9,false"},
		{name: "dark", report: sample(t), frame: `style="color-scheme: dark"`, script: colors, want: "rgb(228, 232, 237) on rgb(18, 22, 27)"},
		{name: "on a phone", report: sample(t), frame: `style="width: 375px"`, script: `return [...doc.querySelectorAll("td")].filter((c) => c.getBoundingClientRect().right > 375).length`, want: "0"},
		{name: "filtered in print", report: sample(t), frame: "", script: `for (const rule of doc.styleSheets[0].cssRules) if (rule.media?.mediaText === "print") rule.media.mediaText = "all";
			filter("text", "ftp"); const shown = doc.getElementById("shown"); return [shown.checkVisibility(), getComputedStyle(shown, "::before").content.includes("Filtered")]`, want: "true,true"},
		{name: "hostile", report: hostile(t), frame: "", script: `return [doc.title.startsWith("nsgtidy"), doc.images.length, doc.scripts.length, doc.defaultView.performance.getEntriesByType("resource").length]`, want: "true,0,1,0"},
		{name: "5,000 groups", report: estate(t, 5000, 2500), frame: "", script: `const first = rows().length; filter("text", "group3333 app-7"); return [first, rows(), doc.getElementById("shown").value]`, want: "42,app-7,Rules: 1. NSGs: 1 of 5000."},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := strings.TrimSpace(inBrowser(t, c.report, c.frame, c.script)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
