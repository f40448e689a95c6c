package report

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestTheFastJSONIsTheEncodersJSON(t *testing.T) {
	plain := estate(t, 70, 3)
	for i, text := range hostileTexts {
		group := plain.Groups[i%len(plain.Groups)]
		origin := nsg.Origin{Source: text, Address: text, File: text, Line: i}
		rule := migrate.RulePlan{Status: migrate.Managed, Reason: text, DeclaredBy: []nsg.Origin{origin}}
		rule.Name = text
		rule.Source = nsg.ParseAddresses(text, "10.0.0.0/8")
		rule.FromState = []string{"source", "priority"}[:i%3]
		if !isPlainRule(&rule) {
			t.Fatalf("%q takes the slow way, so the test shows nothing", text)
		}
		group.Rules = append(group.Rules, rule)
	}
	plain.Groups[69].Rules = nil
	plain.Groups[68].Rules = eachFieldAlone()
	reports := map[string]*Report{
		"plain": plain, "sample": sample(t), "stopped": stopped(t), "nightly": nightly(t), "hostile": hostile(t),
		"empty": newReport("audit", &migrate.Plan{}),
	}
	for name, report := range reports {
		var want bytes.Buffer
		if err := encodeValue(&want, reportJSON{report, report.Summary()}); err != nil {
			t.Fatal(err)
		}
		if got := render(t, report, JSON, Style{}); got != want.String() {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, &want)
		}
	}
}

// eachFieldAlone returns a plain rule for each field of a rule's plan, with that field set. A new field
// then fails the test until the fast way writes it or steps aside.
func eachFieldAlone() []migrate.RulePlan {
	rules := make([]migrate.RulePlan, reflect.TypeFor[migrate.RulePlan]().NumField())
	for i := range rules {
		rules[i].DeclaredBy = []nsg.Origin{{Source: "infra"}}
		switch field := reflect.ValueOf(&rules[i]).Elem().Field(i); field.Kind() {
		case reflect.Pointer:
			field.Set(reflect.New(field.Type().Elem()))
		case reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 2, 2))
		case reflect.Struct: // the rule itself
		default:
			field.SetString("text")
		}
	}
	return rules
}
