package httpapi

func (a *api) approvalRoutes() []route { return nil }
