package tfconfig

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"weak"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// HCL's parser uses a few hundred bytes for each token, and recurses as deep as its input nests. So a file is
// checked against these limits before it is parsed.
const (
	maxFileSize = 64 << 20
	maxTokens   = 2_000_000
	maxNesting  = 1_000
	// These two bound all the files that are in memory at once.
	maxOpenSize   = 256 << 20
	maxOpenTokens = 5_000_000
	// maxDataNesting limits the input of jsondecode, which copies its input at every level of nesting.
	maxDataNesting = 50
	// maxModules bounds the module calls. Nested calls multiply, so a few files can describe millions.
	maxModules = 50_000
)

// errOverLimit is wrapped by every error that a limit causes. Its text is a part of their messages.
var errOverLimit = errors.New("the limit")

var (
	errTooLarge      = fmt.Errorf("it is larger than %w of %d MiB", errOverLimit, maxFileSize>>20)
	errTooManyTokens = fmt.Errorf("it has more than %w of %d tokens", errOverLimit, maxTokens)
	errTooDeep       = fmt.Errorf("it nests deeper than %w of %d levels", errOverLimit, maxNesting)
)

func overLimit(message string) error {
	const hint = "pass fewer root modules in one run, or a state or a plan's JSON in place of the folder"
	return &nsg.Error{Message: message, Hint: hint, Err: errOverLimit}
}

// lexer is hclsyntax.LexConfig, LexExpression or LexTemplate.
type lexer func(text []byte, name string, start hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// checkNative returns an error if text in HCL's native syntax has too many tokens, or nests too deep, to parse safely.
func checkNative(text []byte, lex lexer) error {
	switch count := countTokens(text); {
	case count <= maxNesting:
		return nil
	case count > maxTokens:
		return errTooManyTokens
	}
	tokens, _ := lex(text, "", hcl.InitialPos) // the parser reports what is wrong
	if nestsTooDeep(tokens) {
		return errTooDeep
	}
	return nil
}

// checkJSON returns an error if JSON, or a template in one of its strings, is too large or too deep to parse
// safely. It rejects invalid JSON too, since HCL's parser would continue past the error.
func checkJSON(text []byte, maxDepth int) error {
	if countTokens(text) > maxTokens {
		return errTooManyTokens
	}
	lenient := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), lenient...)
	for {
		token, err := dec.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return &jsonError{line: 1 + bytes.Count(text[:dec.InputOffset()], []byte("\n"))}
		case dec.StackDepth() > maxDepth:
			return errTooDeep
		case token.Kind() == '"':
			if err := checkNative([]byte(token.String()), hclsyntax.LexTemplate); err != nil {
				return err
			}
		}
	}
}

// jsonError replaces the library's error, which quotes the input.
type jsonError struct{ line int }

func (e *jsonError) Error() string { return fmt.Sprintf("it is not valid JSON after line %d", e.line) }

// countTokens estimates the number of tokens without storing them. Each word or number counts as one, and so
// does each other character except a space or a tab.
func countTokens(text []byte) int {
	count := 0
	inWord := false
	for _, c := range text {
		isWord := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		isBlank := c == ' ' || c == '\t'
		if !isBlank && (!isWord || !inWord) {
			count++
		}
		inWord = isWord
	}
	return count
}

// nestsTooDeep counts open brackets, and the operators of each unfinished
// expression: a chain such as "!!!a" or "a+b+c" is as deep as it is long.
func nestsTooDeep(tokens hclsyntax.Tokens) bool {
	depth := 0
	starts := []int{0} // for each open bracket, the depth just inside it
	for i, token := range tokens {
		innermost := len(starts) - 1
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenOQuote,
			hclsyntax.TokenOHeredoc, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			depth = max(starts[innermost], depth+lastingLevels(tokens, i)) + 1
			starts = append(starts, depth)
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenCQuote,
			hclsyntax.TokenCHeredoc, hclsyntax.TokenTemplateSeqEnd:
			if innermost > 0 {
				depth = starts[innermost] - 1
				starts = starts[:innermost]
			}
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			depth = starts[innermost]
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar,
			hclsyntax.TokenSlash, hclsyntax.TokenPercent, hclsyntax.TokenQuestion, hclsyntax.TokenAnd,
			hclsyntax.TokenOr, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan,
			hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			depth++
		default:
		}
		if depth > maxNesting {
			return true
		}
	}
	return false
}

// lastingLevels returns the nesting depth that the opening token at i adds even after it is closed. In a[0][1],
// each index encloses all that precedes it. In a template, %{if} encloses all that follows, up to %{endif}.
func lastingLevels(tokens hclsyntax.Tokens, i int) int {
	switch kind := tokens[i].Type; {
	case kind == hclsyntax.TokenOBrack && i > 0 && tokens[i-1].Type != hclsyntax.TokenColon:
		return 1
	case kind != hclsyntax.TokenTemplateControl:
		return 0
	}
	switch string(tokens[i+1].Bytes) { // the last token is always the end of the file
	case "endif", "endfor":
		return -1
	case "else":
		return 0
	}
	return 1
}

// openFiles lets configurations share a file, such as a module's that many root modules call, and limits how much
// HCL is in memory at once. Its pointers are weak, so a file stops counting once no configuration uses it.
var openFiles = struct {
	sync.Mutex
	files         map[fileKey]weak.Pointer[File]
	bytes, tokens int
}{files: map[fileKey]weak.Pointer[File]{}}

// fileKey includes the path, since every position in a parsed file names the path.
type fileKey struct {
	path          string
	content       [sha256.Size]byte
	bytes, tokens int
}

// shareFile returns the identical file if [openFiles] has one. Otherwise it adds file to openFiles and returns it.
func shareFile(file *File) (*File, error) {
	key := fileKey{file.Path, sha256.Sum256(file.Raw), len(file.Text), countTokens(file.Text)}
	pool := &openFiles
	pool.Lock()
	defer pool.Unlock()
	shared, isCounted := pool.files[key]
	if open := shared.Value(); open != nil {
		return open, nil
	}
	pool.files[key] = weak.Make(file)
	if !isCounted {
		pool.bytes += key.bytes
		pool.tokens += key.tokens
	}
	isFull := func() bool { return pool.bytes > maxOpenSize || pool.tokens > maxOpenTokens }
	if isFull() {
		runtime.GC() // only a garbage collection reveals which files are unused
		for other, pointer := range pool.files {
			if pointer.Value() == nil {
				delete(pool.files, other)
				pool.bytes -= other.bytes
				pool.tokens -= other.tokens
			}
		}
	}
	if isFull() {
		pool.files[key] = weak.Pointer[File]{}
		return nil, fmt.Errorf("with it, the HCL of this run is larger than %w of %d MiB or %d tokens",
			errOverLimit, maxOpenSize>>20, maxOpenTokens)
	}
	return file, nil
}
