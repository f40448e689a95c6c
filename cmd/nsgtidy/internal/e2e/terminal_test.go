//go:build unix

package e2e

import (
	"bufio"
	"io"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/creack/pty"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

var colors = regexp.MustCompile("\x1b\\[[\\d;]*m|\r")

// onTerminal starts cmd on a terminal of 80 columns, and returns its other end.
func onTerminal(t *testing.T, cmd *command, stdoutToo bool) io.ReadWriter {
	t.Helper()
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	t.Cleanup(func() { screen.Close() })
	if err := pty.Setsize(screen, &pty.Winsize{Rows: 50, Cols: 80}); err != nil {
		t.Fatal(err)
	}
	cmd.Stdin, cmd.Stderr, cmd.SysProcAttr = terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if stdoutToo {
		cmd.Stdout = terminal
	}
	cmd.start()
	return screen
}

// converse types answer at cmd's question, and returns what the terminal showed
// before that, and after.
func converse(t *testing.T, cmd *command, stdoutToo bool, answer string) (before, after string, r result) {
	t.Helper()
	screen := onTerminal(t, cmd, stdoutToo)
	in := bufio.NewReader(screen)
	for !strings.HasSuffix(before, "goes ahead:") {
		part, err := in.ReadString(':')
		if before += part; err != nil {
			t.Fatalf("no question came:\n%s", before)
		}
	}
	if _, err := io.WriteString(screen, answer); err != nil {
		t.Fatal(err)
	}
	rest, _ := io.ReadAll(in) // a closed terminal reads as an error
	return before, string(rest), cmd.wait()
}

func TestOnlyYesIsConsent(t *testing.T) {
	const ctrlC, ctrlD = "\x03", "\x04"
	for answer, code := range map[string]int{"y\n": 3, "\n": 3, "no\n": 3, ctrlD: 3, ctrlC: 1} {
		c := newCloud(t, armsim.Options{})
		_, after, r := converse(t, c.cleanCluster(c.workspace("upgraded")), true, answer)
		wantEqual(t, r.code, code)
		wantText(t, after, "Nothing was written.")
		c.wantNoWrite()
	}
}

func TestAPipeCannotConsent(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	r := c.cleanCluster(dir).withStdin("yes\n").exits(3)
	wantText(t, r.stdout, "8 orphans", "\n  nsgtidy clean --cluster demo --cluster-id 1a2b3c4d --orphan nodeports --yes\n")
	c.wantNoWrite()
}

func TestTheDryRunFitsATerminalAndIsShownOnce(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	before, after, r := converse(t, c.cleanCluster(dir), true, "yes\n")
	wantEqual(t, r.code, 0)
	wantEqual(t, strings.Count(before, "8 orphans"), 1)
	wantText(t, before, "\x1b[31morphan", "Delete 8 rules in demo-1a2b3c4d?")
	wantText(t, after, "deleting kubernetes (8 of 8)")
	for line := range strings.Lines(colors.ReplaceAllString(before+after, "")) {
		if utf8.RuneCountInString(strings.TrimSuffix(line, "\n")) > 80 {
			t.Errorf("wider than the terminal: %q", line)
		}
	}
	wantEqual(t, c.rules(demoGroupID), newRules)
}

func TestTheDryRunIsWhereTheQuestionIs(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			c, dir := upgraded(t, armsim.Options{})
			before, _, r := converse(t, c.cleanCluster(dir, "-o", format).withEnv("NO_COLOR=1"), false, "yes\n")
			wantText(t, before, "superseded by kubernetes-new", "closes inbound tcp/8132")
			wantEqual(t, strings.Contains(before+r.stdout, "\x1b"), false)
			wantText(t, r.stdout, "superseded by kubernetes-new", "done")
			if format == "json" {
				wantEqual(t, len(r.group(t).Deleted), 8)
			}
		})
	}
}
