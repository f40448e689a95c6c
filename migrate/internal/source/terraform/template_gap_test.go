package terraform

import (
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/armtemplate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

func TestAGapInHCLIsUnknownInATemplate(t *testing.T) {
	if !hasGap(armtemplate.NewScope(nil, nil).Text("[nothing()]")) || armtemplate.Member(tfconfig.Gap, "a") != tfconfig.Gap {
		t.Error("HCL and templates mark an unknown part differently")
	}
}
