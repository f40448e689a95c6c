package nsg

// LeftBehind is Git's evidence that a live rule is a leftover of this Terraform
// code: an earlier commit declared the rule inline, and today's code does not.
type LeftBehind struct {
	// Commit is the full hash of the commit after which no code declared the rule's
	// name. Commit, Date and Subject are empty while that edit is uncommitted.
	Commit string `json:"commit,omitempty"`
	// Date is the day of the commit, as in 2024-11-04.
	Date string `json:"date,omitempty"`
	// Subject is the first line of the commit's message, and may hold any text.
	Subject string `json:"subject,omitempty"`
	// File is the file that last declared the rule, from the top of the repository.
	File string `json:"file"`
}

// ShortCommit returns the start of the commit's hash, as Git shows it.
func (l LeftBehind) ShortCommit() string { return l.Commit[:min(len(l.Commit), 7)] }

// Short returns "left behind by 54058ee", for places with little room.
func (l LeftBehind) Short() string {
	if l.Commit == "" {
		return "left behind by an uncommitted edit"
	}
	return "left behind by " + l.ShortCommit()
}

// String returns "left behind by 54058ee (2024-11-04), " and the commit's subject.
func (l LeftBehind) String() string {
	if l.Commit == "" {
		return l.Short() + " of " + l.File
	}
	return l.Short() + " (" + l.Date + "), " + l.Subject
}
