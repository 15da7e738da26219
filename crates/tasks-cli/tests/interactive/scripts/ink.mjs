// Asks for a name in a text box, and for a fruit in a menu.
import { Box, Text, render, useApp } from "ink";
import SelectInput from "ink-select-input";
import TextInput from "ink-text-input";
import { createElement as h, useEffect, useState } from "react";

const fruits = ["apple", "banana", "cherry", ..."defghijklm"];
const items = fruits.map((label) => ({ label, value: label }));

function App() {
  const [draft, setDraft] = useState("");
  const [name, setName] = useState();
  const [fruit, setFruit] = useState();
  const { exit } = useApp();
  useEffect(() => {
    if (fruit) exit();
  }, [fruit, exit]);

  if (fruit) return h(Text, null, `${name} chose ${fruit}`);
  if (!name) {
    const input = h(TextInput, { value: draft, onChange: setDraft, onSubmit: setName });
    return h(Box, null, h(Text, null, "Name: "), input);
  }
  const menu = h(SelectInput, { items, onSelect: (item) => setFruit(item.value) });
  return h(Box, { flexDirection: "column" }, h(Text, null, `Pick a fruit, ${name}`), menu);
}

render(h(App));
