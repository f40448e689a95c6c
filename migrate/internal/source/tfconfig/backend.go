package tfconfig

import (
	"context"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// BackendSetting returns an argument of the backend block as text, or "" if it is
// absent or not known. OpenTofu lets it depend on variables.
func (c *Config) BackendSetting(ctx context.Context, name string, variables Variables) string {
	argument := c.Backend.Attr(name)
	if argument == nil {
		return ""
	}
	view := c.Evaluate(ctx, Run{Variables: variables}, nil).Defaulted
	return settingText(view.root.eval(argument.Expr, nil))
}

// ReadBackendConfig reads a file that `init -backend-config` takes. A value that is
// not a constant string, number or boolean is "".
func ReadBackendConfig(ctx context.Context, path string) (map[string]string, error) {
	file := Variables{given: map[string]given{}}
	if err := file.readFile(path); err != nil {
		return nil, err
	}
	limits := &budget{ctx: ctx}
	settings := map[string]string{}
	for name, value := range file.given {
		settings[name] = settingText(limits.constant(value.expr))
	}
	return settings, nil
}

func settingText(value cty.Value) string {
	value, _ = value.UnmarkDeep()
	text, err := convert.Convert(value, cty.String)
	if err != nil || !isString(text) {
		return ""
	}
	return text.AsString()
}
