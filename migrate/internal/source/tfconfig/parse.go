package tfconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// configFiles lists the files that Terraform or OpenTofu would load, with overrides last.
func configFiles(f moduleFolder, dialect Dialect) ([]string, error) {
	entries, err := fs.ReadDir(f.files, ".")
	if err != nil {
		return nil, &nsg.Error{Message: fmt.Sprintf("cannot list %s: %v", f.dir, paths.Cause(err)), Err: err}
	}
	isFile := map[string]bool{}
	for _, e := range entries {
		isFile[e.Name()] = !e.IsDir()
	}
	var primary, overrides []string
	for _, e := range entries {
		name := e.Name()
		stem, language, encoding := splitName(name)
		// An editor's backup, such as "main.tf~" or "#main.tf#", has another extension.
		isLoaded := language == ".tf"
		if dialect == OpenTofu {
			isLoaded = language == ".tofu" || isLoaded && !isFile[stem+".tofu"+encoding]
		}
		switch {
		case !isLoaded, e.IsDir(), strings.HasPrefix(name, "."):
		case isOverride(name):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...), nil
}

// splitName takes "main.tf.json" apart as "main", ".tf" and ".json".
func splitName(name string) (stem, language, encoding string) {
	base := strings.TrimSuffix(name, ".json")
	language = filepath.Ext(base)
	return strings.TrimSuffix(base, language), language, name[len(base):]
}

// Language returns a file's extension, leaving aside a final .json: ".tf" for "main.tf" and for "main.tf.json".
func Language(name string) string {
	_, language, _ := splitName(name)
	return language
}

func isOverride(name string) bool {
	stem, _, _ := splitName(filepath.Base(name))
	return stem == "override" || strings.HasSuffix(stem, "_override")
}

// readFile reads a file but does not parse it. The caller parses it with parseOnce.
func readFile(f moduleFolder, name string) (*File, error) {
	path := filepath.Join(f.dir, name)
	raw, text, err := readText(f.files, name)
	if err != nil {
		return nil, unreadable(path, paths.Cause(err))
	}
	file := &File{Path: path, Raw: raw, Text: text}
	file.parseOnce = sync.OnceValue(file.parse)
	shared, err := shareFile(file)
	if err != nil {
		return nil, unreadable(path, err)
	}
	return shared, nil
}

// blockEnd matches the last line of a top-level block, and perhaps a line of a heredoc or a comment.
var blockEnd = regexp.MustCompile(`\n}\r?\n`)

func (f *File) parse() error {
	if strings.HasSuffix(f.Path, ".json") {
		if err := checkJSON(f.Text, maxNesting); err != nil {
			return unreadable(f.Path, err)
		}
		parsed, diags := hcljson.Parse(f.Text, f.Path)
		f.Body = parsed.Body
		return diagnose(f.Path, diags)
	}
	if countTokens(f.Text) > maxTokens {
		return unreadable(f.Path, errTooManyTokens)
	}
	f.Syntax = &hclsyntax.Body{}
	f.Body = f.Syntax

	// Parsing block by block is faster: HCL keeps all of its input's tokens in memory, and short input needs no
	// nesting check. A piece that was cut in the wrong place fails to parse, and the rest is then parsed whole.
	start := hcl.InitialPos
	for _, end := range blockEnd.FindAllIndex(f.Text, -1) {
		piece := f.Text[start.Byte:end[1]]
		body, err := parseNative(piece, f.Path, start)
		if err != nil || len(body.Attributes) > 0 {
			break
		}
		f.Syntax.Blocks = append(f.Syntax.Blocks, body.Blocks...)
		start.Byte += len(piece)
		start.Line += bytes.Count(piece, []byte("\n"))
	}
	rest, err := parseNative(f.Text[start.Byte:], f.Path, start)
	if err != nil {
		return err
	}
	f.Syntax.Blocks = append(f.Syntax.Blocks, rest.Blocks...)
	f.Syntax.Attributes = rest.Attributes
	return nil
}

func parseNative(text []byte, path string, start hcl.Pos) (*hclsyntax.Body, error) {
	if err := checkNative(text, hclsyntax.LexConfig); err != nil {
		return nil, unreadable(path, err)
	}
	parsed, diags := hclsyntax.ParseConfig(text, path, start)
	return parsed.Body.(*hclsyntax.Body), diagnose(path, diags)
}

// parseExpression returns nil if text is not a valid expression, or is too large or too deeply nested to parse.
func parseExpression(text, path string, start hcl.Pos) hclsyntax.Expression {
	if checkNative([]byte(text), hclsyntax.LexExpression) != nil {
		return nil
	}
	expr, diags := hclsyntax.ParseExpression([]byte(text), path, start)
	if diags.HasErrors() {
		return nil
	}
	return expr
}

// unreadable does not wrap err: a wrapped fs.ErrNotExist would make a dangling symlink look like a missing module.
func unreadable(path string, err error) error {
	if e, ok := errors.AsType[*jsonError](err); ok {
		return invalid(path, e.line, "Invalid JSON")
	}
	message := fmt.Sprintf("cannot read %s: %v", path, err)
	if errors.Is(err, errOverLimit) {
		return overLimit(message)
	}
	return &nsg.Error{Message: message}
}

func readText(files fs.FS, name string) (raw, text []byte, err error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	raw, err = io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(raw) > maxFileSize {
		err = errTooLarge
	}
	if err != nil {
		return nil, nil, err
	}
	text, err = io.ReadAll(textfile.NewReader(bytes.NewReader(raw)))
	if bytes.Equal(raw, text) {
		text = raw // one copy in memory is enough
	}
	return raw, text, err
}

// diagnose returns the first of HCL's errors, or nil. It leaves out the detail, which may quote a secret.
func diagnose(path string, diags hcl.Diagnostics) error {
	if !diags.HasErrors() {
		return nil
	}
	line := 1
	if at := diags[0].Subject; at != nil {
		line = at.Start.Line
	}
	return invalid(path, line, diags[0].Summary)
}

func invalid(path string, line int, problem string) error {
	return &nsg.Error{
		Message: fmt.Sprintf("%s:%d: %s", path, line, problem),
		Hint:    "correct the configuration; `terraform validate` says more",
	}
}
