package history

import (
	"cmp"
	"context"
	"io"
	"maps"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Kind describes the files of the Activity Log, for [logfile.Find].
var Kind = logfile.Format{
	Name: "Activity Log exports", Flag: "--activity-log",
	Markers:  []string{`"operationName"`, `"authorization"`, `"caller"`, `"eventTimestamp"`},
	HowToGet: "download the container insights-activity-logs into it, or use --history",
}

// Export is one file of the Activity Log, or all the hourly files of a storage account. Azure writes no file for
// an hour without events, so a missing hour is not a gap in the log.
type Export []logfile.File

// Exports groups the files found under one path: the hourly files form one export, and each other file its own.
func Exports(files []logfile.File) (exports []Export) {
	var hourly Export
	for _, file := range files {
		if logfile.IsHourly(file.Name) {
			hourly = append(hourly, file)
		} else {
			exports = append(exports, Export{file})
		}
	}
	if len(hourly) > 0 {
		exports = append(exports, hourly)
	}
	return exports
}

// Parser reads the events of one file, as azure.ReadActivityLog does.
type Parser func(r io.Reader, name string, visit func(nsg.WriteEvent)) (nsg.LogExtent, error)

// Read calls visit for each event of the export, and returns what its files cover together.
func (e Export) Read(ctx context.Context, parse Parser, visit func(nsg.WriteEvent)) (whole nsg.LogExtent, err error) {
	for _, file := range e {
		content, err := file.OpenText(ctx, nil)
		if err != nil {
			return whole, &nsg.Error{
				Message: "cannot read " + file.Name + ": " + err.Error(), Err: err,
				Hint: "export the Activity Log again, or read it from Azure with --history",
			}
		}
		part, err := parse(content, file.Name, visit)
		if err := cmp.Or(context.Cause(ctx), err, content.Close()); err != nil {
			return whole, err
		}
		if whole.From.IsZero() {
			whole = part
		}
		whole.Period = whole.Join(part.Period)
		maps.Copy(whole.ResourceGroups, part.ResourceGroups)
	}
	return whole, nil
}
