package tfconfig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestFilesBeyondTheLimits(t *testing.T) {
	nest := func(open, inner, closing string, n int) string {
		return strings.Repeat(open, n) + inner + strings.Repeat(closing, n)
	}
	for name, file := range map[string]func(n int) files{
		"brackets":   func(n int) files { return files{"a.tf": block("locals", "x = "+nest("(", "1", ")", n))} },
		"blocks":     func(n int) files { return files{"a.tf": nest("a {\n", "", "}\n", n)} },
		"negations":  func(n int) files { return files{"a.tf": block("locals", "x = ["+nest("!\n", "true", "", n)+"]")} },
		"sums":       func(n int) files { return files{"a.tf": block("locals", "x = "+nest("1+", "1", "", n))} },
		"conditions": func(n int) files { return files{"a.tf": block("locals", "x = "+nest("a?1:", "1", "", n))} },
		"indexes":    func(n int) files { return files{"a.tf": block("locals", "x = a"+nest("[b]", "", "", n))} },
		"directives": func(n int) files {
			return files{"a.tf": block("locals", `x = "`+nest("%{if a}", "", "%{endif}", n)+`"`)}
		},
		"JSON":        func(n int) files { return files{"a.tf.json": `{"locals":{"x":` + nest("[", "", "]", n) + "}}"} },
		"JSON string": func(n int) files { return files{"a.tf.json": `{"locals":{"x":"${` + nest("(", "1", ")", n) + `}"}}`} },
		"tfvars":      func(n int) files { return files{"terraform.tfvars": "x = " + nest("[", "", "]", n)} },
	} {
		for n, refused := range map[int]bool{maxNesting / 4: false, maxNesting + 1: true} {
			dir := file(n).write(t)
			_, err := Read(t.Context(), dir, OpenTofu)
			if err == nil {
				_, err = ReadVariables(dir, nil, nil)
			}
			if (err != nil) != refused || refused && !strings.Contains(err.Error(), "limit of 1000 levels") {
				t.Errorf("%d %s: got %v", n, name, err)
			}
		}
	}

	deepFile := filepath.Join(files{"deep.tfvars": "x = " + nest("[", "", "]", maxNesting+1)}.write(t), "deep.tfvars")
	if _, err := ReadVariables(t.TempDir(), []string{deepFile}, nil); !errors.Is(err, errOverLimit) {
		t.Errorf("a --var-file: got %v, with the hint %q", err, nsg.Hint(err))
	}

	signs := strings.Repeat(",", maxTokens)
	_, err := Read(t.Context(), files{"a.tf": signs, "b.tf": signs, "c.tf": signs}.write(t), OpenTofu)
	if !errors.Is(err, errOverLimit) {
		t.Errorf("many files: got %v", err)
	}
	dir := files{"a.tf": signs + ","}.write(t)
	if _, err := Read(t.Context(), dir, OpenTofu); !errors.Is(err, errOverLimit) {
		t.Errorf("many tokens: got %v", err)
	}
	if err := os.Truncate(filepath.Join(dir, "a.tf"), 65<<20); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(t.Context(), dir, OpenTofu); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("65 MiB: got %v", err)
	}
}

func TestLongIsNotDeep(t *testing.T) {
	const n = 3 * maxNesting
	var attributes strings.Builder
	for i := range n {
		fmt.Fprintf(&attributes, "a%d = b[1] + -1\n", i)
	}
	mustLoad(t, files{
		"list.tf":       block("locals", "x = ["+strings.Repeat("[a[b] ? -1 : 2],", n)+"]"),
		"attributes.tf": block("locals", attributes.String()),
		"colons.tf":     block("locals", "y = {\n"+strings.Repeat("a: [1]\n", n)+"}"),
		"script.tf":     block("locals", "z = <<E\n"+strings.Repeat("((( ${a} %{ if b }c%{ endif }\n", n)+"E"),
	}.write(t))
}

// doubling returns locals in which each of 40 is made from the last, written @.
func doubling(first, next string) string {
	lines := []string{"l0 = " + first, "x = local.l40"}
	for i := range 40 {
		lines = append(lines, fmt.Sprintf("l%d = %s", i+1, strings.ReplaceAll(next, "@", fmt.Sprint("local.l", i))))
	}
	return block("locals", lines...)
}

func TestValuesBeyondTheLimitsAreUnknown(t *testing.T) {
	aliases := "a0: &a0 [x]\\n"
	for i := range 40 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\\n", i+1, i)
	}
	x := func(expr string) string { return block("locals", "x = "+expr) }
	for _, text := range []string{
		doubling(`"ab"`, `"${@}${@}"`), doubling("[1]", "concat(@, @)"), doubling("1", "[@, @]"), doubling("10", "@ * @"),
		doubling(`"aa"`, `replace(@, "a", @)`),
		x("[for a in range(999) : [for b in range(999) : [for c in range(999) : c]]]"),
		x("setproduct(range(999), range(999), range(999))"),
		x(`format("%999999999s", "")`), x(`format("%d", "1e99999999")`), x(`yamldecode("` + aliases + `")`),
	} {
		c := mustLoad(t, files{"main.tf": text}.write(t))
		c.Root.everyRun.view.budget.spent = maxSteps - 2*maxValueSize // to keep the test short
		if v, notes := c.Root.Eval(c.Root.Locals["x"].Expr), c.Unevaluated(); len(notes) != 1 || v.IsWhollyKnown() {
			t.Errorf("notes %q for %.80s", notes, text)
		}
	}
}

func TestInstancesBeyondTheLimitAreOpen(t *testing.T) {
	c := mustLoad(t, files{"main.tf": rule("count = 1e12")}.write(t))
	e := c.Evaluate(t.Context(), Run{}, nil)
	if all := e.Certain.Instances(c.Root.Resources[0]); len(all) != 1 || !all[0].Open || e.Unevaluated() == nil {
		t.Errorf("got %d instances, and notes %q", len(all), e.Unevaluated())
	}
}

// evaluateRules reads a root module, evaluates its rules, and returns how many have a known name.
func evaluateRules(ctx context.Context, dir string) (named int, err error) {
	c, err := Read(ctx, dir, OpenTofu)
	if err != nil {
		return 0, err
	}
	view := c.Evaluate(ctx, Run{}, nil).Defaulted
	for r := range c.Resources() {
		for _, in := range view.Instances(r) {
			if in.Arguments("name", "description").GetAttr("name").IsKnown() {
				named++
			}
		}
	}
	return named, context.Cause(ctx)
}

func TestRootsShareOneBudget(t *testing.T) {
	ordinary := files{
		"main.tf": call("m", "./m", `rules = { for i in range(40) : "r${i}" => { port = 1000 + i, from = "10.0.${i}.0/24" } }`),
		"m/main.tf": block(`variable "rules"`, "type = map(object({ port = number, from = string }))") +
			rule("for_each = var.rules", "name = each.key", `description = "${each.value.from}:${each.value.port}"`),
	}.write(t)
	ctx := ShareBudget(t.Context())
	for i := range 300 {
		if named, err := evaluateRules(ctx, ordinary); named != 40 || err != nil {
			t.Fatalf("root %d: got %d rules, and %v", i, named, err)
		}
	}
	if spent := newBudget(ctx).shared.spent.Load(); spent > maxSharedSteps/25 {
		t.Errorf("300 ordinary roots took %d steps", spent)
	}

	before := newBudget(ctx).shared.spent.Load()
	borrowing, repay := BorrowBudget(ctx)
	_, _ = evaluateRules(borrowing, ordinary)
	during := newBudget(ctx).shared.spent.Load()
	repay()
	if after := newBudget(ctx).shared.spent.Load(); during <= before || after != before {
		t.Errorf("steps before, during and after a loan: %d, %d, %d", before, during, after)
	}

	// Each of these roots is within its own limit, and keeps 16 MB.
	greedy := files{"main.tf": doubling(`"ab"`, `"${@}${@}"`) + rule("name = local.l22")}.write(t)
	var err error
	roots := 0
	for ; err == nil && roots < 100; roots++ {
		_, err = evaluateRules(ShareBudget(ctx), greedy)
	}
	if !errors.Is(err, errOverLimit) || !strings.Contains(err.Error(), "1000000000 steps") || roots < 10 {
		t.Errorf("after %d roots: got %v", roots, err)
	}
}

func TestALongChainOfLocalsIsUnknown(t *testing.T) {
	lines := []string{"l0 = 1"}
	for i := range maxEvalDepth + 1 {
		lines = append(lines, fmt.Sprintf("l%d = local.l%d", i+1, i))
	}
	c := mustLoad(t, files{"main.tf": block("locals", lines...)}.write(t))
	if got := local(c, fmt.Sprint("l", maxEvalDepth+1)); got != unknown || len(c.Unevaluated()) != 1 {
		t.Errorf("got %s, and notes %q", got, c.Unevaluated())
	}
}

// A line that looks like the end of a block may be in a heredoc, a comment or an expression.
func TestBlocksKeepTheirLinesWhereverAFileIsCut(t *testing.T) {
	for _, first := range []string{
		"locals {\na = 1\n\n\n\n}\n", "locals {\na = <<E\n}\nE\n\n}\n", "/*\n\n}\n\n\n*/\n", "locals {\na = {\n}\n\n\n}\n",
	} {
		text := group() + first + rule(`name = "a"`)
		r := mustLoad(t, files{"main.tf": text}.write(t)).Resource(RuleType + ".r")
		if _, line := r.Position(); line != 10 || string(r.Expr("name").Range().SliceBytes([]byte(text))) != `"a"` {
			t.Errorf("the rule is on line %d of\n%s", line, text)
		}
	}
}

func FuzzVariables(f *testing.F) {
	f.Add("v = {a = [1, null]}", "map(list(number))")
	f.Add(`{"v":{"value":[{"a":"${x}"}]}}`, "list(object({a = optional(string, 1)}))")
	f.Add("[for x in [1] : x]", "any")
	f.Fuzz(func(t *testing.T, text, constraint string) {
		dir := files{
			"main.tf": block(`variable "v"`, "type = "+constraint), "terraform.tfvars": text, "a.tfvars.json": text,
		}.write(t)
		c, err := Read(t.Context(), dir, OpenTofu)
		if err != nil {
			return
		}
		fromFile, _ := ReadVariables(dir, nil, nil)
		fromJSON, _ := ReadVariables(t.TempDir(), []string{filepath.Join(dir, "a.tfvars.json")}, nil)
		fromEnvironment, _ := ReadVariables(t.TempDir(), nil, []string{"TF_VAR_v=" + text})
		var fromPlan Variables
		_ = json.Unmarshal([]byte(text), &fromPlan)
		for _, variables := range []Variables{fromFile, fromJSON, fromEnvironment, fromPlan} {
			e := c.Evaluate(t.Context(), Run{Variables: variables}, nil)
			if e.Supplied.Variable("v"); e.Certain.Variable("v").IsKnown() && !variables.planned {
				t.Error("a root variable is certain with no plan")
			}
		}
	})
}

// The benchmarks show how the time grows: ten times the size may cost twelve times as much.

func BenchmarkDistinct(b *testing.B) {
	for _, n := range []int{5_000, 50_000} {
		var list strings.Builder
		for i := range n {
			fmt.Fprintf(&list, `"%d",`, i)
		}
		dir := files{"main.tf": block("locals", "x = length(distinct(["+list.String()+"]))")}.write(b)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				if got := local(mustLoad(b, dir), "x"); got != fmt.Sprint(n) {
					b.Fatalf("got %s", got)
				}
			}
		})
	}
}
