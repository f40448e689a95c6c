// Package stored writes and reads the files that users keep: backups and saved plans. docs/formats.md describes them.
//
// A type with a version in its name must not change, since users have files in that format. To change a format,
// add types for the next version.
package stored

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// maxSize limits the size of a file to read. It is enough for a saved plan of 5,000 NSGs with 20 rules each.
const maxSize = 1 << 30

// header holds the first fields of every stored file.
type header struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Created time.Time `json:"created"`
}

// format is a kind of stored file.
type format struct {
	name string
	// version is the latest version. Every version from 1 up to it can be read.
	version int
	// noun names the kind of file in error messages, and madeBy is the hint on how to get such a file.
	noun, madeBy string
}

func (f format) header() header {
	return header{f.name, f.version, time.Now().UTC().Truncate(time.Second)}
}

// read decodes the file at path into versions[v-1], where v is the version in the file's header. It returns v.
func (f format) read(path string, versions ...any) (int, error) {
	data, err := textfile.ReadFile(path, maxSize)
	if err != nil {
		return 0, &nsg.Error{Message: fmt.Sprintf("cannot read the %s: %v", f.noun, err), Hint: f.madeBy, Err: err}
	}
	version, err := f.versionOf(path, data)
	if err != nil {
		return 0, err
	}
	if err := json.Unmarshal(data, versions[version-1], json.RejectUnknownMembers(true), lenient); err != nil {
		if e, ok := errors.AsType[*json.SemanticError](err); ok {
			err = fmt.Errorf("its field %s is unknown or has a bad value", e.JSONPointer)
		}
		return 0, f.damaged(path, err)
	}
	return version, nil
}

var lenient = jsontext.AllowInvalidUTF8(true)

func (f format) versionOf(path string, data jsontext.Value) (int, error) {
	if !data.IsValid(lenient) {
		return 0, f.damaged(path, errors.New("it is not complete JSON"))
	}
	// JSON files of other programs may have these keys too, with values of any type.
	var h struct {
		Format  any `json:"format"`
		Version any `json:"version"`
	}
	err := json.Unmarshal(data, &h, lenient)
	switch version, _ := h.Version.(float64); {
	case err != nil || h.Format != f.name:
		return 0, &nsg.Error{Message: fmt.Sprintf("%s is not an nsgtidy %s", path, f.noun), Hint: f.madeBy}
	case version < 1:
		return 0, f.damaged(path, errors.New("it has no version"))
	case version > float64(f.version):
		return 0, &nsg.Error{
			Message: fmt.Sprintf("%s has %s format version %v, and this nsgtidy reads up to %d",
				path, f.noun, version, f.version),
			Hint: "use the nsgtidy that wrote it, or a later one",
		}
	default:
		return int(version), nil
	}
}

// damaged is the error for a file of this format that cannot be used.
func (f format) damaged(path string, cause error) error {
	return &nsg.Error{
		Message: fmt.Sprintf("the %s %s is damaged: %v", f.noun, path, cause),
		Hint:    "use an unedited copy of the file", Err: cause,
	}
}

// write saves v as JSON at path, readable only by its owner. The file is on disk when write returns, and a crash
// never leaves a partial file at path.
func write(path string, v any) error {
	data, err := json.Marshal(v, jsontext.WithIndent("  "), lenient)
	if err != nil {
		return err
	}
	return textfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(append(data, '\n'))
		return err
	})
}
