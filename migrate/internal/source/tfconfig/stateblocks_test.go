package tfconfig

import (
	"slices"
	"testing"
	"testing/fstest"
)

func TestMovedAndRemovedBlocks(t *testing.T) {
	config, err := ReadTree(t.Context(), fstest.MapFS{
		"main.tf": {Data: []byte(`
module "net" { source = "./net" }
moved {
  from = x.b
  to   = x.c["web"]
}
moved {
  from = x.a
  to   = x.b
}
moved {
  from = module.old
  to   = module.net
}
removed {
  from = x.kept
  lifecycle { destroy = false }
}
removed { from = module.forgotten }
removed {
  from = x.destroyed
  lifecycle { destroy = true }
}`)},
		"net/main.tf.json": {Data: []byte(`{"moved": [{"from": "x.in", "to": "x.out"}], "removed": [{"from": "x.gone"}]}`)},
	}, ".", OpenTofu)
	if err != nil {
		t.Fatal(err)
	}
	for before, after := range map[string]string{
		`x.a`:                    `x.c["web"]`,
		`x.ab`:                   `x.ab`,
		`x.in`:                   `x.in`,
		`module.other.x.a`:       `module.other.x.a`,
		`module.old["a.b"].x.in`: `module.net["a.b"].x.out`,
		`module.net.x.in[2]`:     `module.net.x.out[2]`,
	} {
		if got := FollowMoves(before, config.Moves()); got != after {
			t.Errorf("%s moves to %s, want %s", before, got, after)
		}
	}
	want := []string{"x.kept", "module.forgotten", "module.net.x.gone"}
	if got := config.Released(); !slices.Equal(got, want) {
		t.Errorf("released %q, want %q", got, want)
	}
}
