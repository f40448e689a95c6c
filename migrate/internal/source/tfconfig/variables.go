package tfconfig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Variables holds the values of a root module's variables. The zero value holds none.
type Variables struct {
	given map[string]givenValue
	// planned is set if the values come from a Terraform plan. The apply is then certain to use the same values.
	planned bool
	// Notes name the variable files that could not be read.
	Notes []string
	// Paths are the variable files.
	Paths []string
}

// givenValue is one variable's value: an expression from a file, or the text of an environment variable.
type givenValue struct {
	expr hcl.Expression
	text string
}

// ReadVariables gathers the values that Terraform would use in dir. A later value
// wins: TF_VAR_ entries of environ, terraform.tfvars, *.auto.tfvars, varFiles.
func ReadVariables(dir string, varFiles, environ []string) (Variables, error) {
	v := Variables{given: map[string]givenValue{}}
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(name, "TF_VAR_"); ok {
			v.given[name] = givenValue{text: text}
		}
	}
	for _, path := range AutomaticVarFiles(os.DirFS(dir), dir) {
		switch err := v.readFile(path); {
		case errors.Is(err, errOverLimit):
			return Variables{}, err
		case err != nil: // not fatal: the user did not name the file, which may be encrypted or a CI template
			clear(v.given) // the file may replace any earlier value
			v.Notes = append(v.Notes, fmt.Sprintf("%v; its variables count as unknown", err))
		}
	}
	for _, path := range varFiles {
		switch err := v.readFile(path); {
		case errors.Is(err, errOverLimit):
			return Variables{}, err
		case err != nil:
			return Variables{}, &nsg.Error{
				Message: err.Error(),
				Hint:    "--var-file takes a .tfvars or .tfvars.json file, as `terraform plan -var-file` does",
			}
		}
	}
	return v, nil
}

// AutomaticVarFiles lists the files that Terraform reads without -var-file, in the order that it reads them.
func AutomaticVarFiles(files fs.FS, dir string) []string {
	entries, _ := fs.ReadDir(files, ".") // any error is reported when the configuration is read
	var standard, auto []string
	for _, e := range entries {
		switch name := strings.TrimSuffix(e.Name(), ".json"); {
		case name == "terraform.tfvars":
			standard = append(standard, filepath.Join(dir, e.Name()))
		case strings.HasSuffix(name, ".auto.tfvars"):
			auto = append(auto, filepath.Join(dir, e.Name()))
		}
	}
	return append(standard, auto...)
}

func (v *Variables) readFile(path string) error {
	v.Paths = append(v.Paths, path)
	return v.readFileIn(cutFileName(path))
}

func cutFileName(path string) (parent moduleFolder, name string) {
	return moduleFolder{files: os.DirFS(filepath.Dir(path)), dir: filepath.Dir(path)}, filepath.Base(path)
}

func (v *Variables) readFileIn(dir moduleFolder, name string) error {
	file, err := readFile(dir, name)
	if err != nil {
		return err
	}
	if err := file.parseOnce(); err != nil {
		return err
	}
	attrs, diags := file.Body.JustAttributes()
	if err := diagnose(file.Path, diags); err != nil {
		return err
	}
	for name, a := range attrs {
		v.given[name] = givenValue{expr: a.Expr}
	}
	return nil
}

// InTree rereads the variable files of v from a Git commit's tree, in which the root module is at dir.
// nameInTree converts a path on disk to a path in the tree. A file that the tree lacks (it may be uncommitted)
// is read from disk. The result's Paths are in the tree.
func (v Variables) InTree(tree fs.FS, dir string, nameInTree func(string) (string, bool)) Variables {
	old := Variables{given: map[string]givenValue{}}
	if root, err := fs.Sub(tree, dir); err == nil {
		for _, path := range AutomaticVarFiles(root, dir) {
			_ = old.readFileIn(moduleFolder{files: tree}, filepath.ToSlash(path)) // a broken file gives no values
		}
	}
	for _, path := range v.Paths {
		name, inTree := nameInTree(path)
		if !inTree || old.readFileIn(moduleFolder{files: tree}, name) != nil {
			_ = old.readFileIn(cutFileName(path)) // v.Notes names a broken file already
		} else {
			old.Paths = append(old.Paths, name)
		}
	}
	return old
}

// Over returns v, with the values of fallback for the variables that v lacks.
func (v Variables) Over(fallback Variables) Variables {
	merged := map[string]givenValue{}
	maps.Copy(merged, fallback.given)
	maps.Copy(merged, v.given)
	v.given = merged
	return v
}

// UnmarshalJSONFrom reads the "variables" of a plan.
func (v *Variables) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	var all map[string]struct {
		Value jsontext.Value `json:"value"`
	}
	if err := json.UnmarshalDecode(dec, &all); err != nil {
		return err
	}
	*v = Variables{given: map[string]givenValue{}, planned: true}
	for name, variable := range all {
		// A plan shows an ephemeral variable with no value.
		if checkJSON(variable.Value, maxNesting) != nil || len(variable.Value) == 0 {
			continue
		}
		if expr, diags := hcljson.ParseExpression(variable.Value, "var."+name); !diags.HasErrors() {
			v.given[name] = givenValue{expr: expr}
		}
	}
	return nil
}

// value evaluates g. decl is the variable's block, whose type decides whether an environment variable's text is parsed.
func (g givenValue) value(decl *Block, b *budget) cty.Value {
	switch {
	case g.expr != nil:
		return b.constant(g.expr)
	case decl.Attr("type") == nil || declaredType(decl).IsPrimitiveType():
		return cty.StringVal(g.text)
	}
	return b.constant(parseExpression(g.text, "the environment", hcl.InitialPos))
}

// constant evaluates an expression without references. A nil expression is unknown. A JSON string is taken literally.
func (b *budget) constant(expr hcl.Expression) cty.Value {
	switch expr := expr.(type) {
	case nil:
		return cty.DynamicVal
	case hclsyntax.Expression:
		return meter{budget: b}.evaluate(expr, nil)
	}
	v, diags := expr.Value(nil)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return v
}

// BackendSetting returns an argument of the backend block as text, or "" if it is absent or not known.
// OpenTofu lets the argument depend on variables.
func (c *Config) BackendSetting(ctx context.Context, name string, variables Variables) string {
	view := c.Evaluate(ctx, Run{Variables: variables}, nil).Defaulted
	return settingText(view.root.eval(c.Backend.Expr(name), nil))
}

// ReadBackendConfig reads a file that `init -backend-config` takes. A value that is not a constant
// string, number or boolean is "". A workspaces block gives names such as "workspaces.name".
func ReadBackendConfig(ctx context.Context, path string) (map[string]string, error) {
	file, err := readFile(cutFileName(path))
	if err == nil {
		err = file.parseOnce()
	}
	if err != nil {
		return nil, err
	}
	schema := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "workspaces"}}}
	content, rest, diags := file.Body.PartialContent(schema)
	if syntax, isNative := rest.(*hclsyntax.Body); isNative && len(syntax.Blocks) == len(content.Blocks) {
		rest = &hclsyntax.Body{Attributes: syntax.Attributes} // JustAttributes refuses even the blocks that were taken
	}
	bodies := map[string]hcl.Body{"": rest}
	for _, block := range content.Blocks {
		bodies["workspaces."] = block.Body
	}
	limits := newBudget(ctx)
	settings := map[string]string{}
	for prefix, body := range bodies {
		attributes, more := body.JustAttributes()
		diags = append(diags, more...)
		for name, attribute := range attributes {
			settings[prefix+name] = settingText(limits.constant(attribute.Expr))
		}
	}
	return settings, diagnose(file.Path, diags)
}

func settingText(value cty.Value) string {
	value, _ = convert.Convert(value, cty.String)
	text, _ := AsString(value)
	return text
}
