from acb.prefix.lint import unused_tools_in as unused_tools_in
