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

// cliDefaultEvents is the Azure CLI's default for --max-events. A list of exactly this length may be truncated.
const cliDefaultEvents = 50

// ReadActivityLog reads an export of the Activity Log, and calls visit for each event about a write of an NSG or
// a rule. It accepts the JSON of `az monitor activity-log list`, ARM's pages, and the JSON lines of an export to
// a storage account. It holds one event in memory at a time. The name is the file's, for messages.
func ReadActivityLog(r io.Reader, name string, visit func(nsg.WriteEvent)) (nsg.LogExtent, error) {
	const hint = "make one with: " +
		"az monitor activity-log list -g RESOURCE_GROUP --offset 89d --max-events 1000000 -o json > activity.json"
	f := activityFile{visit: visit, extent: nsg.LogExtent{Name: name, ResourceGroups: map[nsg.ID]bool{}}}
	err := f.read(textfile.NewReader(r))
	if badEvent, isBadEvent := errors.AsType[*nsg.Error](err); isBadEvent {
		err = badEvent // without the decoder's wrapping
	}
	if err != nil {
		return nsg.LogExtent{}, failure(hint, "cannot read %s as an Activity Log: %s", name, describeError(err))
	}
	return f.extent, nil
}

// activityFile holds the state of reading one export of the Activity Log.
type activityFile struct {
	visit  func(nsg.WriteEvent)
	extent nsg.LogExtent
	events int
	// hasOperation is set once an event names an ARM operation, which has a slash. Other logs' records never do.
	hasOperation bool
}

// logEntry is an empty placeholder for an event or a page of events. Decoding it calls [activityFile.readEntry].
type logEntry struct{}

func (f *activityFile) read(r io.Reader) error {
	dec := jsontext.NewDecoder(r, lenient, json.WithUnmarshalers(json.UnmarshalFromFunc(f.readEntry)))
	err := eachDocument(dec, func() error {
		if dec.PeekKind() != '[' {
			return f.readEntry(dec, nil)
		}
		before := f.events
		err := json.UnmarshalDecode(dec, new([]logEntry))
		f.extent.Capped = f.extent.Capped || f.events-before == cliDefaultEvents
		return err
	})
	switch {
	case err != nil:
		return err
	case dec.InputOffset() == 0:
		return errors.New("it is empty")
	case f.events > 0 && !f.hasOperation:
		return errors.New("its records are those of another log")
	}
	return nil
}

func (f *activityFile) readEntry(dec *jsontext.Decoder, _ *logEntry) error {
	var entry struct {
		logEvent
		Page     []logEntry `json:"value"`
		NextLink string     `json:"nextLink"`
		Records  []logEntry `json:"records"` // older exports to storage wrap their events in this
	}
	if err := json.UnmarshalDecode(dec, &entry); err != nil {
		return err
	}
	if entry.Page != nil || entry.Records != nil {
		f.extent.HasNextPage = entry.NextLink != ""
		return nil
	}
	f.events++
	if err := f.add(&entry.logEvent); err != nil {
		return &nsg.Error{Message: fmt.Sprintf("record %d is unusable: %v", f.events, err)}
	}
	return nil
}

func (f *activityFile) add(e *logEvent) error {
	at := e.at()
	if at.IsZero() || e.Operation == "" {
		return errors.New("it has no time or no operationName")
	}
	f.hasOperation = f.hasOperation || strings.Contains(string(e.Operation), "/")
	f.extent.Period = f.extent.Join(nsg.Period{From: at, To: at})
	// Any resource's id starts with /subscriptions/S/resourceGroups/G.
	if parts := strings.Split(e.ResourceID, "/"); len(parts) > 4 && strings.EqualFold(parts[3], "resourceGroups") {
		f.extent.ResourceGroups[nsg.ID{Subscription: parts[2], ResourceGroup: parts[4]}.Key()] = true
	}
	return e.report(f.visit)
}
