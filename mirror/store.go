package mirror

// Store returns the mirror's files as they are stored, for a program that passes them
// on. Nothing that it reads is checked, and no request is repeated.
func (m *Mirror) Store() Store { return m.reader.Store }
