package sheet

import "testing"

// A cell that names another rule shows that only some of the columns were sorted.
func TestACellMustShowTheNameInTheID(t *testing.T) {
	for _, c := range []struct {
		cell, name string
		want       bool
	}{
		{cell: "7", name: "007", want: true},
		{cell: "1.00E+05", name: "1e5", want: true},
		{cell: "100-SSH", name: "100-ssh", want: true},
		{cell: "'100-ssh", name: "100-ssh", want: true},
		{cell: "110-rdp", name: "100-ssh", want: false},
		{cell: "7", name: "100-ssh", want: false},
	} {
		if got := showsName(c.cell, c.name); got != c.want {
			t.Errorf("the cell %q for the rule %q: got %t", c.cell, c.name, got)
		}
	}
}
