//! JSON Schemas for tools, kept small and plain enough for every client.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

pub fn input<T: JsonSchema>() -> Value {
    let mut schema =
        generate::<T>(SchemaSettings::draft2020_12().with_transform(RecursiveTransform(drop_null)));
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.to_value()
}

pub fn output<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_serialize()).to_value();
    schema["properties"]["truncated"] =
        json!({"type": "string", "description": "What was cut, and how to get it."});
    schema
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Schema {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.with_transform(RecursiveTransform(drop_noise)).into_generator().into_root_schema_for::<T>()
}

/// Rust's type names and integer widths mean nothing to a model, and validators warn of them.
fn drop_noise(schema: &mut Schema) {
    schema.remove("title");
    schema.remove("format");
}

/// An optional argument is simply left out, so its type need not offer `null`.
fn drop_null(schema: &mut Schema) {
    for key in ["type", "enum"] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| if key == "type" { choice != "null" } else { !choice.is_null() });
        }
    }
    if let Some(types) = schema.get_mut("type")
        && let Some([only]) = types.as_array().map(Vec::as_slice)
    {
        *types = only.clone();
    }
    if schema
        .get("default")
        .is_some_and(|default| default.is_null() || *default == json!([]) || *default == false)
    {
        schema.remove("default");
    }
}
