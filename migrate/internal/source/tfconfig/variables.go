package tfconfig

import (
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
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Variables are the values given to a root module. The zero value gives none.
type Variables struct {
	given map[string]given
	// planned is set if they are a plan's, and so are those of its apply.
	planned bool
	// Notes name the files of values that could not be read.
	Notes []string
	// Paths are the files of values.
	Paths []string
}

// given is one variable's value: an expression, or text that means what the
// variable's type makes of it.
type given struct {
	expr hcl.Expression
	text string
}

// ReadVariables gathers the values that Terraform would use in dir. Later ones
// win: TF_VAR_ entries of environ, terraform.tfvars, *.auto.tfvars, varFiles.
func ReadVariables(dir string, varFiles, environ []string) (Variables, error) {
	v := Variables{given: map[string]given{}}
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(name, "TF_VAR_"); ok {
			v.given[name] = given{text: text}
		}
	}
	for _, path := range automaticFiles(os.DirFS(dir), dir) {
		switch err := v.readFile(path); {
		case errors.Is(err, errOverLimit):
			return Variables{}, err
		case err != nil: // nobody named this file, and it may be encrypted or a pipeline's template
			clear(v.given) // it may replace any of them
			v.Notes = append(v.Notes, fmt.Sprintf("%v; its variables count as unknown", err))
		}
	}
	for _, path := range varFiles {
		if err := v.readFile(path); err != nil {
			return Variables{}, &nsg.Error{
				Message: err.Error(),
				Hint:    "--var-file takes a .tfvars or .tfvars.json file, as `terraform plan -var-file` does",
			}
		}
	}
	return v, nil
}

// automaticFiles lists the files that Terraform reads unasked, in its order.
func automaticFiles(files fs.FS, dir string) []string {
	entries, _ := fs.ReadDir(files, ".") // reading the configuration reports a failure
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
	return v.readFileIn(folder{files: os.DirFS(filepath.Dir(path)), dir: filepath.Dir(path)}, filepath.Base(path))
}

func (v *Variables) readFileIn(dir folder, name string) error {
	file, err := readFile(dir, name)
	if err != nil {
		return err
	}
	if err := file.parseOnce(); err != nil {
		return err
	}
	attrs, diags := file.Body.JustAttributes()
	if diags.HasErrors() {
		return diagnose(file.Path, diags)
	}
	for name, a := range attrs {
		v.given[name] = given{expr: a.Expr}
	}
	return nil
}

// InTree returns the values that the files of v had in another version of the code, whose
// root module is in dir. nameInTree maps a path on disk to the tree. A file that the tree
// lacks, such as one that is never committed, is read from disk.
func (v Variables) InTree(tree fs.FS, dir string, nameInTree func(string) (string, bool)) Variables {
	old := Variables{given: map[string]given{}}
	if root, err := fs.Sub(tree, dir); err == nil {
		for _, path := range automaticFiles(root, dir) {
			_ = old.readFileIn(folder{files: tree}, filepath.ToSlash(path)) // a broken file gives no values
		}
	}
	for _, path := range v.Paths {
		name, inTree := nameInTree(path)
		if !inTree || old.readFileIn(folder{files: tree}, name) != nil {
			_ = old.readFile(path) // v's notes say if it is broken
		}
	}
	return old
}

// Over returns v, with the values of fallback for the variables that v lacks.
func (v Variables) Over(fallback Variables) Variables {
	merged := map[string]given{}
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
	*v = Variables{given: map[string]given{}, planned: true}
	for name, variable := range all {
		// A plan shows an ephemeral variable with no value.
		if checkJSON(variable.Value, maxNesting) != nil || len(variable.Value) == 0 {
			continue
		}
		if expr, diags := hcljson.ParseExpression(variable.Value, "var."+name); !diags.HasErrors() {
			v.given[name] = given{expr: expr}
		}
	}
	return nil
}

// value returns what is given for the variable that decl declares.
func (g given) value(decl *Block, b *budget) cty.Value {
	if g.expr != nil {
		return b.constant(g.expr)
	}
	constraint := decl.Attr("type")
	if constraint == nil {
		return cty.StringVal(g.text)
	}
	if t, _, _ := typeexpr.TypeConstraintWithDefaults(constraint.Expr); t.IsPrimitiveType() {
		return cty.StringVal(g.text)
	}
	if checkNative([]byte(g.text), hclsyntax.LexExpression) != nil {
		return cty.DynamicVal
	}
	expr, diags := hclsyntax.ParseExpression([]byte(g.text), "the environment", hcl.InitialPos)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return b.constant(expr)
}

// constant evaluates an expression that may refer to nothing. In JSON its strings
// are not templates.
func (b *budget) constant(expr hcl.Expression) cty.Value {
	if e, ok := expr.(hclsyntax.Expression); ok {
		expr = b.meter(e)
	}
	v, diags := expr.Value(nil)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return v
}
