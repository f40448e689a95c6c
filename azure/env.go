package azure

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// environment reads variables. An empty one counts as unset, since that is how
// CI systems pass a secret that does not exist.
type environment func(string) string

// get returns the value of the first variable that is set.
func (e environment) get(names ...string) string { return strings.TrimSpace(e(e.first(names...))) }

// first returns the name of the first variable that is set, or the last name.
func (e environment) first(names ...string) string {
	for _, name := range names {
		if strings.TrimSpace(e(name)) != "" {
			return name
		}
	}
	return names[len(names)-1]
}

// A toggle is a boolean variable, which may be unset.
type toggle int

const (
	unset toggle = iota
	on
	off
)

func (e environment) toggle(name string) (toggle, error) {
	value := e.get(name)
	isOn, err := strconv.ParseBool(value)
	switch {
	case value == "":
		return unset, nil
	case err != nil:
		return unset, failure("set it to one of those, or unset it", "%s is neither true nor false", name)
	case isOn:
		return on, nil
	}
	return off, nil
}

// valueOrFile returns the variable name, or the text of the file that
// name_FILE_PATH gives. As for the provider, both must agree.
func (e environment) valueOrFile(name string) (string, error) {
	value := e.get(name)
	pathName := name + "_FILE_PATH"
	if e.get(pathName) == "" {
		return value, nil
	}
	text, err := e.text(pathName)
	if err != nil {
		return "", err
	}
	if value != "" && value != text {
		return "", failure("unset one of them", "%s differs from the file in %s", name, pathName)
	}
	return text, nil
}

// text returns what is in the file that a variable names, trimmed.
func (e environment) text(name string) (string, error) {
	data, err := e.file(name)
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(string(data))
	if text == "" {
		return "", &nsg.Error{Message: "the file in " + name + " is empty", Hint: "check the step that writes it"}
	}
	return text, nil
}

// file reads the file that a variable names. Its errors leave the path out, in
// case the secret itself was put there.
func (e environment) file(name string) ([]byte, error) {
	const limit = 1 << 20
	var data []byte
	f, err := os.Open(e.get(name))
	if err == nil {
		defer f.Close()
		data, err = textfile.Read(f, limit)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, &nsg.Error{
			Message: fmt.Sprintf("cannot read the file in %s: %v", name, err),
			Hint:    "set it to the path of a readable file",
		}
	}
	return data, nil
}
