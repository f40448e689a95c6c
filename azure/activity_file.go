package azure

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// cliDefaultEvents is where the Azure CLI stops unless it is given --max-events.
const cliDefaultEvents = 50

const activityExportHint = "make one with: " +
	"az monitor activity-log list -g RESOURCE_GROUP --offset 89d --max-events 1000000 -o json > activity.json"

// ReadActivityLog reads an export of the Activity Log, and calls visit for each
// event about a write of an NSG or a rule. It takes the JSON of `az monitor
// activity-log list`, ARM's pages, and the JSON lines of an export to storage,
// and holds one event in memory at a time. The name is for messages.
func ReadActivityLog(r io.Reader, name string, visit func(nsg.WriteEvent)) (nsg.LogExtent, error) {
	f := activityFile{visit: visit, extent: nsg.LogExtent{Name: name, ResourceGroups: map[nsg.ID]bool{}}}
	if err := f.read(jsontext.NewDecoder(textfile.NewReader(r), lenient)); err != nil {
		return nsg.LogExtent{}, &nsg.Error{
			Message: fmt.Sprintf("cannot read %s as an Activity Log: %s", name, describeLogError(err)),
			Hint:    activityExportHint,
		}
	}
	return f.extent, nil
}

// activityFile is an export as it is being read.
type activityFile struct {
	visit  func(nsg.WriteEvent)
	extent nsg.LogExtent
	events int
	// hasOperation is set once an event has named an operation of ARM, which
	// those of flow logs and other logs do not.
	hasOperation bool
}

func (f *activityFile) read(dec *jsontext.Decoder) error {
	for dec.PeekKind() != jsontext.KindInvalid {
		before := f.events
		isList := dec.PeekKind() == '['
		if err := f.UnmarshalJSONFrom(dec); err != nil {
			return err
		}
		f.extent.Capped = f.extent.Capped || isList && f.events-before == cliDefaultEvents
	}
	_, err := dec.ReadToken()
	switch {
	case err != io.EOF: //nolint:errorlint // the decoder ends a whole stream with io.EOF itself
		return err
	case dec.InputOffset() == 0:
		return errors.New("it is empty")
	case f.events > 0 && !f.hasOperation:
		return errors.New("its records are those of another log")
	}
	return nil
}

// UnmarshalJSONFrom takes in an event, a page of events, or a list of either.
func (f *activityFile) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return f.readObject(dec)
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for dec.PeekKind() != ']' {
		if err := f.readObject(dec); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

// eventList is a member that holds events. They go straight to the file.
type eventList struct {
	file *activityFile
	seen bool
}

func (l *eventList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	l.seen = true
	return l.file.UnmarshalJSONFrom(dec)
}

func (f *activityFile) readObject(dec *jsontext.Decoder) error {
	object := struct {
		logEvent
		Page     eventList `json:"value"`
		NextLink string    `json:"nextLink"`
		// Older exports to storage wrap their events so.
		Records eventList `json:"records"`
	}{Page: eventList{file: f}, Records: eventList{file: f}}
	if err := json.UnmarshalDecode(dec, &object); err != nil {
		return err
	}
	if object.Page.seen || object.Records.seen {
		f.extent.HasNextPage = object.NextLink != ""
		return nil
	}
	f.events++
	if err := f.add(&object.logEvent); err != nil {
		return &badEvent{number: f.events, cause: err}
	}
	return nil
}

func (f *activityFile) add(e *logEvent) error {
	at := e.at()
	if at.IsZero() || e.Operation == "" {
		return errors.New("it has no time or no operationName")
	}
	f.hasOperation = f.hasOperation || strings.Contains(string(e.Operation), "/")
	if f.extent.From.IsZero() || at.Before(f.extent.From) {
		f.extent.From = at
	}
	if at.After(f.extent.To) {
		f.extent.To = at
	}
	// Any resource's id starts with /subscriptions/S/resourceGroups/G.
	if parts := strings.Split(e.ResourceID, "/"); len(parts) > 4 && strings.EqualFold(parts[3], "resourceGroups") {
		f.extent.ResourceGroups[nsg.ID{Subscription: parts[2], ResourceGroup: parts[4]}.Key()] = true
	}
	return e.report(f.visit)
}

// badEvent is an error in one record of a file.
type badEvent struct {
	number int
	cause  error
}

func (e *badEvent) Error() string { return fmt.Sprintf("record %d is unusable: %v", e.number, e.cause) }

// describeLogError words an error without the decoder's own message, which
// would quote the log and so its personal data.
func describeLogError(err error) string {
	if bad, ok := errors.AsType[*badEvent](err); ok {
		return bad.Error()
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return "it ends in the middle of its JSON"
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("it is not valid JSON at byte %d", syntax.ByteOffset)
	}
	if value, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Sprintf("no event has such a value as the one at byte %d, %q", value.ByteOffset, value.JSONPointer)
	}
	return err.Error()
}
