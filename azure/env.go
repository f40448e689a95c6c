package azure

import (
	"os"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// variables reads the environment. An empty variable counts as unset, since that is how
// CI systems pass a secret that does not exist.
type variables func(string) string

// get returns the value of the first variable that is set.
func (e variables) get(names ...string) string { return strings.TrimSpace(e(e.first(names...))) }

func (e variables) has(names ...string) bool { return e.get(names...) != "" }

// first returns the name of the first variable that is set. If none is set, it returns the last name.
func (e variables) first(names ...string) string {
	for _, name := range names {
		if strings.TrimSpace(e(name)) != "" {
			return name
		}
	}
	return names[len(names)-1]
}

// is reports whether a boolean variable is set, and has the wanted value.
func (e variables) is(name string, want bool) bool {
	value, err := strconv.ParseBool(e.get(name))
	return err == nil && value == want
}

// checkBooleans refuses a variable that is set to neither true nor false.
func (e variables) checkBooleans(names ...string) error {
	for _, name := range names {
		if e.has(name) && !e.is(name, true) && !e.is(name, false) {
			return failure("set it to true or false, or unset it", "%s is neither true nor false", name)
		}
	}
	return nil
}

// valueOrFile returns the value of the variable NAME, or the text of the file that NAME_FILE_PATH names. If both
// are set they must agree, as in the azurerm provider.
func (e variables) valueOrFile(name string) (string, error) {
	pathName := name + "_FILE_PATH"
	if !e.has(pathName) {
		return e.get(name), nil
	}
	text, err := e.text(pathName)
	if err == nil && e.has(name) && e.get(name) != text {
		return "", failure("unset one of them", "%s differs from the file in %s", name, pathName)
	}
	return text, err
}

// text returns the trimmed text of the file that a variable names.
func (e variables) text(name string) (string, error) {
	data, err := e.file(name)
	text := strings.TrimSpace(string(data))
	if err == nil && text == "" {
		return "", failure("check the step that writes it", "the file in %s is empty", name)
	}
	return text, err
}

// file reads the file that a variable names. Its errors leave the path out, in
// case the variable holds the secret itself.
func (e variables) file(name string) (data []byte, err error) {
	const limit = 1 << 20
	f, err := os.Open(e.get(name))
	if err == nil {
		defer f.Close()
		data, err = textfile.Read(f, limit)
	}
	if err != nil {
		return nil, failure("set it to the path of a readable file",
			"cannot read the file in %s: %v", name, paths.Cause(err))
	}
	return data, nil
}
