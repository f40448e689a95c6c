package e2e

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// overlappingRules writes one group of n inbound rules twice: as an export, and
// as the question for Z3, rule by rule, whether deleting it alone changes a flow.
// The formula shares nothing with package traffic.
func overlappingRules(t testing.TB, n int) (export, questions string) {
	random := rand.New(rand.NewPCG(5, 6))
	side := func(variable string) (value, formula string) {
		switch random.IntN(20) {
		case 0:
			return "*", "true"
		case 1:
			tag := []string{"VirtualNetwork", "Internet"}[random.IntN(2)]
			return tag, variable + tag
		}
		length := 17 + random.IntN(8)
		host := random.IntN(1<<16) &^ (1<<(32-length) - 1)
		return fmt.Sprintf("10.0.%d.0/%d", host>>8, length),
			fmt.Sprintf("(= ((_ extract 31 %d) %s) (_ bv%d %d))", 32-length, variable, (10<<24|host)>>(32-length), length)
	}
	var rules []string
	var z3 strings.Builder
	z3.WriteString("(set-logic QF_BV) (declare-const src (_ BitVec 32)) (declare-const dst (_ BitVec 32)) (declare-const port (_ BitVec 16))\n")
	for name := range strings.FieldsSeq("tcp srcVirtualNetwork srcInternet srcProbe dstVirtualNetwork dstInternet reaches0") {
		fmt.Fprintf(&z3, "(declare-const %s Bool)\n", name)
	}
	z3.WriteString("(assert reaches0)\n")
	for i := range n + 1 {
		fmt.Fprintf(&z3, "(declare-const allowedFrom%d Bool)\n", i)
	}
	fmt.Fprintf(&z3, "(assert (= allowedFrom%d (or (and srcVirtualNetwork dstVirtualNetwork) srcProbe)))\n", n)
	for i := range n {
		allows, protocol := random.IntN(2) == 0, random.IntN(2)
		source, inSource := side("src")
		destination, inDestination := side("dst")
		first := random.IntN(2000)
		last := first + random.IntN(2000)
		rules = append(rules, fmt.Sprintf(`{"name": "r%d", "properties": {"priority": %d, "direction": "Inbound", "access": %q, "protocol": %q,
			"sourceAddressPrefix": %q, "sourcePortRange": "*", "destinationAddressPrefix": %q, "destinationPortRange": "%d-%d"}}`,
			i, 100+i, map[bool]string{true: "Allow", false: "Deny"}[allows], []string{"Tcp", "Udp"}[protocol], source, destination, first, last))
		fmt.Fprintf(&z3, `(declare-const matches%[1]d Bool) (declare-const reaches%[2]d Bool) (declare-const changes%[1]d Bool)
			(assert (= matches%[1]d (and %[3]s %[4]s %[5]s (bvuge port (_ bv%[6]d 16)) (bvule port (_ bv%[7]d 16)))))
			(assert (= reaches%[2]d (and reaches%[1]d (not matches%[1]d))))
			(assert (= allowedFrom%[1]d (ite matches%[1]d %[8]t allowedFrom%[2]d)))
			(assert (= changes%[1]d (and reaches%[1]d matches%[1]d (xor %[8]t allowedFrom%[2]d))))`+"\n",
			i, i+1, []string{"tcp", "(not tcp)"}[protocol], inSource, inDestination, first, last, allows)
	}
	for i := range n {
		fmt.Fprintf(&z3, "(check-sat-assuming (changes%d))\n", i)
	}
	dir := t.TempDir()
	export, questions = filepath.Join(dir, "nsg.json"), filepath.Join(dir, "questions.smt2")
	writeFile(t, export, fmt.Sprintf(`{"id": %q, "properties": {"securityRules": [%s]}}`, demoGroupID, strings.Join(rules, ",")))
	writeFile(t, questions, z3.String())
	return export, questions
}

func TestZ3AgreesOnEveryEffect(t *testing.T) {
	t.Parallel()
	tooltest.Long(t)
	z3, c := tooltest.OnPath(t, "z3"), newCloud(t, armsim.Options{})
	export, questions := overlappingRules(t, 1000)
	answers := strings.Fields(c.command("", z3, questions).exits(0).stdout)
	g := c.nsgtidy("", "audit", "--from", export, "-o", "json").exits(2).group(t)
	var ours []string
	for _, r := range g.Rules {
		ours = append(ours, map[string]string{"none": "unsat", "closes": "sat", "opens": "sat"}[r.Effect])
	}
	wantEqual(t, ours, answers)
	if idle := len(g.with("none")); idle < 100 || idle > 900 {
		t.Errorf("%d of 1000 rules change nothing, so one kind of answer is hardly tested", idle)
	}
}
